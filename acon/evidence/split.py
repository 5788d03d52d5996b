"""Which tasks are learned from, and which are kept for the test."""

from collections.abc import Collection, Iterable
from pathlib import Path

from acon.files import FORMAT, Record, digest, read_record, write_record
from acon.workspace.folder import Folder

FEWEST_HELDOUT = 5
"""With fewer tasks than this, even a gain on all of them happens by chance more than once in twenty."""
WANTED_HELDOUT = 7
"""With this many, a real gain can pass although one task went the other way."""
WANTED_TRAINING_SHARE = 0.3


class Split(Record):
    """Half of all tasks are held out, by a hash of the id. A small workspace moves a few, once."""

    format: int = FORMAT
    training: tuple[str, ...] = ()
    heldout: tuple[str, ...] = ()
    """Tasks that are on that side whatever their hash says."""

    def is_heldout(self, task: str) -> bool:
        return task in self.heldout or (is_heldout(task) and task not in self.training)

    def training_of(self, tasks: Iterable[str]) -> list[str]:
        return shuffled(task for task in tasks if not self.is_heldout(task))

    def heldout_of(self, tasks: Iterable[str]) -> list[str]:
        return shuffled(filter(self.is_heldout, tasks))

    def balanced(self, tasks: Collection[str], movable: Collection[str]) -> "Split":
        """Move some `movable` tasks, so that few tasks still give something to learn from and a test."""
        training, heldout = self.training_of(tasks), self.heldout_of(tasks)
        for_training = max(round(WANTED_TRAINING_SHARE * len(tasks)), 1)
        if len(tasks) > FEWEST_HELDOUT:
            for_training = min(for_training, len(tasks) - FEWEST_HELDOUT)
            short = max(min(WANTED_HELDOUT, len(tasks) - for_training) - len(heldout), 0)
            if moved := [task for task in training if task in movable][:short]:
                return self.model_copy(update={"heldout": (*self.heldout, *moved)})
        short = max(min(for_training, WANTED_HELDOUT) - len(training), 0)
        moved = [task for task in heldout if task in movable and task not in self.heldout][:short]
        return self.model_copy(update={"training": (*self.training, *moved)})


def read_split(folder: Folder) -> Split:
    return read_record(Split, path) if (path := _path(folder)).exists() else Split()


def save_split(folder: Folder, split: Split) -> None:
    if split != read_split(folder):
        write_record(_path(folder), split)


def is_heldout(task: str) -> bool:
    """Whether the hash of a task's id puts it among the held-out tasks."""
    return int(digest(["heldout", task], 8), 16) % 2 == 0


def shuffled(tasks: Iterable[str]) -> list[str]:
    """Sort tasks in a fixed order that is unrelated to their ids, so any first part is a fair sample."""
    return sorted(tasks, key=digest)


def _path(folder: Folder) -> Path:
    return folder.data / "split.json"
