"""Which tasks are learned from and which are kept for the test."""

from acon.files import digest


def is_heldout(task: str) -> bool:
    """Half of all tasks, by a hash of the id alone, so that new data never moves a task across."""
    return int(digest(["heldout", task], 8), 16) % 2 == 0


def shuffled(tasks: list[str]) -> list[str]:
    """A fixed order that has nothing to do with the ids, so that any first part is a fair sample."""
    return sorted(tasks, key=digest)
