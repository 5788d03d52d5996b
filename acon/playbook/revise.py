"""A person's changes to a playbook. Unlike a curator, a person may change locked entries."""

from collections.abc import Iterable

from acon.errors import AconError
from acon.files import suggest
from acon.playbook.deltas import Delta, apply_all
from acon.playbook.diff import diff
from acon.playbook.entries import Entry, Playbook
from acon.playbook.render import heading

SAME_ENTRY = 60
"""How alike, out of 100, a rewritten entry must be to keep the id and history of the old one."""


def find_id(name: str, ids: Iterable[str]) -> str:
    """The id that `name` is, with or without its prefix."""
    known, name = list(dict.fromkeys(ids)), name.strip().lower()
    matches = [entry_id for entry_id in known if name in (entry_id, entry_id.partition("-")[2])]
    if len(matches) == 1:
        return matches[0]
    hint = suggest(name, matches or known) if 0 < len(matches or known) <= 30 else ""
    raise AconError(f"There is no entry {name}. `acon show` lists them. {hint}".strip())


def from_draft(old: Playbook, draft: Playbook) -> Playbook:
    """The draft's entries, each with the id and history of the old entry that it was written from."""
    # Deleting the last entry of a section tends to leave its heading behind.
    emptied = {heading(entry.section) for entry in old.entries} - {entry.text for entry in old.entries}
    written = [entry for entry in draft.entries if entry.text not in emptied]
    sources = _sources(old, written)
    entries: list[Entry] = []
    for position, entry in enumerate(written):
        source = sources.get(position) or Playbook(entries=(*old.entries, *entries)).new_entry(entry.content)
        entries.append(source.model_copy(update=dict(entry.content)))
    return _locked_where_written(old, entries)


def _sources(old: Playbook, written: list[Entry]) -> dict[int, Entry]:
    from rapidfuzz.fuzz import ratio

    likeness = [
        (score, new.section == entry.section, -position, -index)
        for position, new in enumerate(written)
        for index, entry in enumerate(old.entries)
        if new.kind == entry.kind and (score := ratio(new.sentence, entry.sentence, score_cutoff=SAME_ENTRY))
    ]
    sources: dict[int, Entry] = {}
    unused = dict(enumerate(old.entries))
    for _, _, position, index in sorted(likeness, reverse=True):
        if -position not in sources and -index in unused:
            sources[-position] = unused.pop(-index)
    return sources


def from_deltas(old: Playbook, deltas: Iterable[Delta]) -> Playbook:
    opened = with_locks(old, {entry.id: False for entry in old.entries})
    return _locked_where_written(old, apply_all(opened, deltas).entries)


def with_locks(playbook: Playbook, locks: dict[str, bool]) -> Playbook:
    entries = (e.model_copy(update={"locked": locks.get(e.id, e.locked)}) for e in playbook.entries)
    return Playbook(entries=tuple(entries))


def _locked_where_written(old: Playbook, entries: Iterable[Entry]) -> Playbook:
    new = Playbook(entries=tuple(entries))
    open_before = {(entry.id, entry.sentence) for entry in old.entries if not entry.locked}
    return with_locks(new, {entry.id: (entry.id, entry.sentence) not in open_before for entry in new.entries})


def deltas_between(old: Playbook, new: Playbook, reason: str) -> tuple[Delta, ...]:
    return tuple(
        Delta(
            op="add" if change.before is None else "remove" if change.after is None else "update",
            ids=(change.before.id,) if change.before else (),
            content=change.after.content if change.after else None,
            reason=reason,
        )
        for change in diff(old, new)
    )
