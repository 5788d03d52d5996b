"""The four edits of a playbook, checked and applied by code."""

from collections.abc import Iterable
from typing import Literal

from acon.errors import AconError
from acon.files import Record
from acon.playbook.entries import Content, Entry, Playbook, check_paths


class DeltaError(AconError):
    """The delta does not fit the playbook."""


class Delta(Record):
    op: Literal["add", "update", "merge", "remove"]
    ids: tuple[str, ...] = ()
    """The entries that it changes: none for `add`, two or more for `merge`, otherwise one."""
    content: Content | None = None
    reason: str
    pairs: tuple[str, ...] = ()


def apply_all(playbook: Playbook, deltas: Iterable[Delta]) -> Playbook:
    for delta in deltas:
        playbook = apply(playbook, delta)
    return playbook


def apply(playbook: Playbook, delta: Delta) -> Playbook:
    targets = _targets(playbook, delta)
    if delta.op == "remove":
        return Playbook(entries=tuple(entry for entry in playbook.entries if entry not in targets))
    content = _content(playbook, delta, targets)
    if delta.op == "add":
        return _inserted(playbook, playbook.new_entry(content, pairs=delta.pairs))
    # An update is a merge of one: the first entry keeps its id and place, and takes over the history.
    joined = Entry(
        **content.model_dump(exclude={"section"}),
        section=targets[0].section,
        id=targets[0].id,
        helpful=sum(entry.helpful for entry in targets),
        harmful=sum(entry.harmful for entry in targets),
        pairs=tuple(dict.fromkeys([*(pair for entry in targets for pair in entry.pairs), *delta.pairs])),
    )
    kept = (entry for entry in playbook.entries if entry not in targets[1:])
    return Playbook(entries=tuple(joined if entry == targets[0] else entry for entry in kept))


def _targets(playbook: Playbook, delta: Delta) -> list[Entry]:
    count = len(set(delta.ids))
    if not (count >= 2 if delta.op == "merge" else count == (delta.op != "add")):
        raise DeltaError(f"{delta.op} cannot name {count} entries")
    targets = []
    for entry_id in dict.fromkeys(delta.ids):
        if (entry := playbook.find(entry_id)) is None:
            raise DeltaError(f"there is no entry {entry_id}")
        if entry.locked:
            raise DeltaError(f"{entry_id} is locked")
        targets.append(entry)
    return targets


def _content(playbook: Playbook, delta: Delta, targets: list[Entry]) -> Content:
    if (content := delta.content) is None:
        raise DeltaError(f"{delta.op} needs content")
    if any(entry.kind != content.kind for entry in targets):
        raise DeltaError(f"{delta.op} cannot change an entry's kind")
    others = playbook.entries if delta.op == "update" else set(playbook.entries) - set(targets)
    if any(entry.sentence == content.sentence for entry in others):
        raise DeltaError("the playbook already says this")
    try:
        check_paths(content)
    except ValueError as error:
        raise DeltaError(str(error)) from None
    return content


def _inserted(playbook: Playbook, new: Entry) -> Playbook:
    """At the end of its section."""
    entries = list(playbook.entries)
    alike = [i for i, entry in enumerate(entries) if (entry.kind, entry.section) == (new.kind, new.section)]
    entries.insert(alike[-1] + 1 if alike else len(entries), new)
    return Playbook(entries=tuple(entries))
