"""Which tasks are learned from and which are kept for the test."""

from collections.abc import Iterable
from pathlib import Path

from acon.files import FORMAT, Record, digest, read_record, write_record
from acon.workspace.folder import Folder


class Sides(Record):
    format: int = FORMAT
    training: tuple[str, ...] = ()
    """Tasks that are learned from whatever their hash says."""

    def is_heldout(self, task: str) -> bool:
        return is_heldout(task) and task not in self.training


def sides_of(workspace: Folder) -> Sides:
    return read_record(Sides, path) if (path := _path(workspace)).exists() else Sides()


def ensure_training(workspace: Folder, first_paired: Iterable[str]) -> None:
    """With only a few tasks, all those with pairs may hash to the held-out side, leaving nothing to learn.

    Half of them then go to training for good. That is settled once, before any task has been tested on.
    """
    tasks = shuffled(list(set(first_paired)))
    is_untested = not any(version.measurement for version in workspace.versions.all())
    if tasks and all(map(is_heldout, tasks)) and is_untested and not _path(workspace).exists():
        write_record(_path(workspace), Sides(training=tuple(tasks[::2])))


def _path(workspace: Folder) -> Path:
    return workspace.data / "split.json"


def is_heldout(task: str) -> bool:
    """Half of all tasks, by a hash of the id alone, so that new data never moves a task across."""
    return int(digest(["heldout", task], 8), 16) % 2 == 0


def shuffled(tasks: list[str]) -> list[str]:
    """A fixed order that has nothing to do with the ids, so that any first part is a fair sample."""
    return sorted(tasks, key=digest)
