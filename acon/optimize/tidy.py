"""Keeping a playbook small. These edits ride along with a candidate, and so pass the same gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from acon.optimize.guard import is_near_duplicate, size
from acon.optimize.lab import Candidate
from acon.playbook.deltas import Delta
from acon.playbook.entries import Entry, Playbook
from acon.trajectory.tokens import count_text

MIN_HARM = 3
CROWDED = 0.8
"""Past this share of its limit, a playbook gives up entries that earn nothing, to make room."""


def tidy(playbook: Playbook, max_tokens: int) -> Iterator[Delta]:
    entries, excess = [], size(playbook) - CROWDED * max_tokens
    for entry in sorted((entry for entry in playbook.entries if not entry.locked), key=_earnings):
        # An entry that was not learned has never been measured, so its zero says nothing.
        is_idle = excess > 0 and _earnings(entry) <= 0 and (entry.pairs or entry.harmful)
        if is_idle or _earnings(entry) <= -MIN_HARM:
            excess -= count_text(entry.sentence)
            reason = f"It harmed {entry.harmful} tasks and helped {entry.helpful}."
            yield Delta(op="remove", ids=(entry.id,), reason=reason)
        else:
            entries.append(entry)
    merged: set[str] = set()
    for worse, better in combinations(entries, 2):
        if not merged & {worse.id, better.id} and is_near_duplicate(worse, better):
            merged |= {worse.id, better.id}
            yield Delta(
                op="merge", ids=(better.id, worse.id), content=better.content, reason="They say the same."
            )


def credited(winner: Candidate, base: Candidate, gains: Sequence[float]) -> Candidate:
    """Each entry that the winner wrote is credited with the tasks that went better, and worse."""
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    entries = (
        entry
        if (old := base.playbook.find(entry.id)) and old.content == entry.content
        else entry.model_copy(update={"helpful": entry.helpful + better, "harmful": entry.harmful + worse})
        for entry in winner.playbook.entries
    )
    return replace(winner, playbook=Playbook(entries=tuple(entries)))


def _earnings(entry: Entry) -> int:
    return entry.helpful - entry.harmful
