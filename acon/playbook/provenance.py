"""The versions that added, changed or removed one entry."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acon.playbook.deltas import Delta
from acon.playbook.diff import Change
from acon.playbook.versions import Feedback, Version


class Event(NamedTuple):
    version: Version
    change: Change
    shipped: bool
    """Whether the version is the current one or one of its ancestors."""

    @property
    def deltas(self) -> list[Delta]:
        return [delta for delta in self.version.deltas if self.change.comes_from(delta)]

    @property
    def pairs(self) -> list[str]:
        before, after = (entry.pairs if entry else () for entry in (self.change.before, self.change.after))
        named = [pair for delta in self.deltas for pair in delta.pairs]
        return list(dict.fromkeys([*named, *(pair for pair in after if pair not in before)]))

    @property
    def feedback(self) -> list[Feedback]:
        return [feedback for feedback in self.version.feedback if set(feedback.pairs) & set(self.pairs)]


def events(versions: Sequence[Version], current: str, entry_id: str) -> Iterator[Event]:
    by_name = {version.name: version for version in versions}
    lineage = {current}
    for version in reversed(versions):
        if version.name in lineage and version.parent:
            lineage.add(version.parent)
    for version in versions:
        parent = by_name.get(version.parent or "")
        change = Change(parent.playbook.find(entry_id) if parent else None, version.playbook.find(entry_id))
        if change.matters:
            yield Event(version, change, version.name in lineage)
