"""What differs between two playbooks, entry by entry."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from acon.playbook.entries import Entry, Playbook

Op = Literal["same", "removed", "added"]


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None

    @property
    def entry(self) -> Entry:
        entry = self.after or self.before
        assert entry is not None
        return entry

    @property
    def op(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    def words(self) -> list[tuple[Op, str]]:
        old, new = (re.findall(r"\s+|\S+", entry.sentence if entry else "") for entry in self)
        runs: list[tuple[Op, str]] = []
        for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag == "equal":
                runs.append(("same", "".join(old[i:j])))
            else:
                runs += [("removed", "".join(old[i:j])), ("added", "".join(new[k:m]))]
        return [run for run in runs if run[1]]


def diff(before: Playbook, after: Playbook) -> list[Change]:
    removed = [Change(entry, None) for entry in before.entries if after.find(entry.id) is None]
    matched = [Change(before.find(entry.id), entry) for entry in after.entries]
    return removed + [change for change in matched if _said(change.before) != _said(change.after)]


def _said(entry: Entry | None) -> object:
    return entry and (entry.sentence, entry.section, entry.locked)
