"""Whether a boundary is to blame for a run that went badly, and which rerun would tell most.

A run with k boundaries can be continued from 2k starts: without, then with, each summary in turn. The chance
of going well drops at one place along them. If that is between the two starts of a boundary, its summary did
the harm. Anywhere else, the agent slipped by itself, or never had a chance.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

SURE = 0.92
CLEARED = 0.06
CLEARED_IF_EXHAUSTIVE = 0.015
"""Suspicion this low is dropped. Lower finds more harm, and spends more on noise."""
HARM = 0.25
"""The share of runs taken to hold a harmful boundary, before anything is known."""
LEAD = 2
"""How much more is bet on a boundary that lost a value which the other side used."""
HOPELESS = 0.15
NOISY = {"before": (0.4, 0.6, 0.85), "after": (0.01, 0.12)}
STEADY = {"before": (0.99,), "after": (0.01,)}


class Start(NamedTuple):
    boundary: int
    with_summary: bool


class Story(NamedTuple):
    """One explanation: starts before `drop` go well at one rate, and the rest at another."""

    drop: int
    before: float
    after: float

    @property
    def blames(self) -> int | None:
        return self.drop // 2 if self.drop % 2 else None

    def chance(self, start: Start, went_well: bool) -> float:
        rate = self.before if 2 * start.boundary + start.with_summary < self.drop else self.after
        return rate if went_well else 1 - rate


class Suspicion:
    def __init__(
        self, boundaries: int, lead: int | None = None, *, steady: bool = False, exhaustive: bool = False
    ) -> None:
        """A `steady` agent has been seen to repeat itself word for word."""
        rates = STEADY if steady else NOISY
        stories = (Story(*s) for s in product(range(2 * boundaries + 1), rates["before"], rates["after"]))
        self._weights = {story: _prior(story, boundaries, lead) for story in stories}
        self._starts = [Start(*start) for start in product(range(boundaries), (False, True))]
        self._cleared = CLEARED_IF_EXHAUSTIVE if exhaustive else CLEARED
        self.seen: list[tuple[Start, bool]] = []

    def observe(self, start: Start, went_well: bool) -> None:
        self._weights = self._after(start, went_well)
        self.seen.append((start, went_well))

    @property
    def culprit(self) -> int | None:
        """The boundary that is surely to blame. No run is blamed until its failure has been repeated."""
        is_repeated = any(start.with_summary and not went_well for start, went_well in self.seen)
        sure = (b for b, chance in _shares(self._weights).items() if b is not None and chance >= SURE)
        return next(sure, None) if is_repeated else None

    @property
    def is_settled(self) -> bool:
        return self.culprit is not None or _shares(self._weights)[None] >= 1 - self._cleared

    def next_start(self, costs: Sequence[float]) -> Start:
        """The start that tells most for its price, given what a continuation from each boundary costs."""
        now, total = _entropy(_shares(self._weights).values()), sum(self._weights.values())

        def worth(start: Start) -> float:
            outcomes = [self._after(start, went_well) for went_well in (False, True)]
            left = sum(sum(after.values()) / total * _entropy(_shares(after).values()) for after in outcomes)
            # At full weight the price keeps it on cheap late starts, which cannot settle an early boundary.
            return (now - left) / math.sqrt(costs[start.boundary])

        is_repeated = any(start.with_summary for start, _ in self.seen)
        is_sure = max(_shares(self._weights).values()) >= SURE
        return max((s for s in self._starts if s.with_summary or is_repeated or not is_sure), key=worth)

    def _after(self, start: Start, went_well: bool) -> dict[Story, float]:
        return {story: weight * story.chance(start, went_well) for story, weight in self._weights.items()}


def _prior(story: Story, boundaries: int, lead: int | None) -> float:
    """How likely the story is, and that the run went badly under it."""
    if story.blames is not None:
        return HARM * (1 / boundaries + LEAD * (story.blames == lead)) * (1 - story.after)
    if story.drop == 0:
        return HOPELESS
    # Most slips come at the end, where the deciding actions are.
    share = (1 / boundaries + (story.drop == 2 * boundaries)) / 2
    return (1 - HARM) * (1 - story.before) * share


def _shares(weights: dict[Story, float]) -> dict[int | None, float]:
    shares: dict[int | None, float] = {}
    total = sum(weights.values())
    for story, weight in weights.items():
        shares[story.blames] = shares.get(story.blames, 0) + weight / total
    return shares


def _entropy(shares: Iterable[float]) -> float:
    return -sum(share * math.log(share) for share in shares if share > 0)
