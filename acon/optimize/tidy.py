"""Edits that keep a playbook small. They ride along with a candidate, and so pass the same gate."""

from collections.abc import Iterator
from itertools import combinations

from acon.optimize.guard import is_near_duplicate
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook

MIN_HARM = 3


def tidy(playbook: Playbook) -> Iterator[Delta]:
    entries = [entry for entry in playbook.entries if not entry.locked]
    for entry in entries:
        if entry.harmful >= entry.helpful + MIN_HARM:
            reason = f"It harmed {entry.harmful} tasks and helped {entry.helpful}."
            yield Delta(op="remove", ids=(entry.id,), reason=reason)
    for one, other in combinations(entries, 2):
        if is_near_duplicate(one, other):
            better = max(one, other, key=lambda entry: entry.helpful - entry.harmful)
            yield Delta(
                op="merge", ids=(one.id, other.id), content=better.content, reason="They say the same."
            )
