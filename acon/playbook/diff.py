"""What differs between two playbooks, entry by entry."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from acon.playbook.deltas import Delta
from acon.playbook.entries import Entry, Playbook

Op = Literal["same", "removed", "added"]
# Chinese and Japanese have no spaces, so there each character is a word.
WORD = re.compile(r"\s+|[^\W\u3040-\u9fff]+|.")
MAX_WORDS = 1500
"""Matching takes quadratic time, so in a longer text the commonest words do not anchor a match."""


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None
    moved: bool = False
    """Whether its place among the other entries changed."""

    @property
    def entry(self) -> Entry:
        entry = self.after or self.before
        assert entry is not None
        return entry

    @property
    def op(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def notes(self) -> list[str]:
        """What changed besides the words."""
        old, new = self.before, self.after
        if old is None or new is None:
            return []
        notes = {
            f"moved from {old.section or 'no section'}": old.section != new.section,
            "reordered": self.moved and old.section == new.section,
            "list marker changed": old.marker != new.marker,
            "locked" if new.locked else "unlocked": old.locked != new.locked,
        }
        return [note for note, applies in notes.items() if applies]

    @property
    def matters(self) -> bool:
        """New counts and pairs alone are no change."""
        old, new = (entry and entry.sentence for entry in (self.before, self.after))
        return old != new or bool(self.notes)

    def words(self) -> list[tuple[Op, str]]:
        old, new = (WORD.findall(entry.sentence if entry else "") for entry in (self.before, self.after))
        matcher = SequenceMatcher(None, old, new, autojunk=len(old) + len(new) > MAX_WORDS)
        runs: list[tuple[Op, str]] = []
        removed = added = ""
        for tag, i, j, k, m in matcher.get_opcodes():
            text = "".join(old[i:j])
            # A space that both sides share would cut one rewritten phrase into many.
            if tag != "equal" or (text.isspace() and (removed or added)):
                removed, added = removed + text, added + "".join(new[k:m])
            else:
                runs += [("removed", removed), ("added", added), ("same", text)]
                removed = added = ""
        runs += [("removed", removed), ("added", added)]
        return [run for run in runs if run[1]]

    def comes_from(self, delta: Delta) -> bool:
        if delta.op != "add":
            return self.entry.id in delta.ids
        return self.op == "added" and bool(delta.content and delta.content.sentence == self.entry.sentence)


def diff(before: Playbook, after: Playbook) -> list[Change]:
    old, new = ({entry.id: entry for entry in playbook.entries} for playbook in (before, after))
    blocks = SequenceMatcher(None, list(old), list(new), autojunk=False).get_matching_blocks()
    in_place = {entry.id for start, _, size in blocks for entry in before.entries[start : start + size]}
    removed = [Change(entry, None) for entry in before.entries if entry.id not in new]
    matched = [
        Change(old.get(name), entry, name in old and name not in in_place) for name, entry in new.items()
    ]
    return removed + [change for change in matched if change.matters]
