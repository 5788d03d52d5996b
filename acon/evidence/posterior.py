"""How likely each boundary is to have caused a run that went badly, and which rerun would tell most.

A run with k boundaries can be continued from 2k starts: without, then with, each summary in turn. The chance
of going well drops at one place along them. If that is between the two starts of a boundary, its summary did
the harm. Anywhere else, the agent slipped by itself, or the task was beyond it.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

HARM_PRIOR = 0.25
"""The share of runs taken to hold a harmful boundary, before anything is known."""
LOST_VALUE_WEIGHT = 2
"""The extra prior weight of a boundary that lost a value which the full-context side used."""
TOO_HARD_PRIOR = 0.15
NOISY_RATES = {"before": (0.4, 0.6, 0.85), "after": (0.01, 0.12)}
STEADY_RATES = {"before": (0.99,), "after": (0.01,)}
"""The chances of going well that are considered, before the drop and after it."""


class Thresholds(NamedTuple):
    """When to stop rerunning one pair."""

    confirm_at: float
    """The probability that one boundary must reach."""
    clear_at: float
    """The probability that all boundaries together must fall below."""
    reruns: int


class Start(NamedTuple):
    """Where a rerun begins: at a boundary, just before its summary or just after."""

    boundary: int
    with_summary: bool


class Hypothesis(NamedTuple):
    """Starts before `drop` go well at one rate, and the rest at another."""

    drop: int
    before: float
    after: float

    @property
    def harmful_boundary(self) -> int | None:
        return self.drop // 2 if self.drop % 2 else None

    def likelihood(self, start: Start, went_well: bool) -> float:
        rate = self.before if 2 * start.boundary + start.with_summary < self.drop else self.after
        return rate if went_well else 1 - rate


class BoundaryPosterior:
    """The probability of each hypothesis, given the reruns so far."""

    def __init__(
        self, boundaries: int, likely_boundary: int | None, thresholds: Thresholds, is_steady: bool = False
    ) -> None:
        rates = STEADY_RATES if is_steady else NOISY_RATES
        every = (Hypothesis(*h) for h in product(range(2 * boundaries + 1), rates["before"], rates["after"]))
        self._weights = {one: _prior(one, boundaries, likely_boundary) for one in every}
        self._starts = [Start(*start) for start in product(range(boundaries), (False, True))]
        self._thresholds = thresholds
        self._seen: list[tuple[Start, bool]] = []

    def observe(self, start: Start, went_well: bool) -> None:
        self._weights = self._after(start, went_well)
        self._seen.append((start, went_well))

    @property
    def harmful_boundary(self) -> int | None:
        """The boundary that is to blame. None is, until the run has gone badly again with a summary."""
        is_repeated = any(start.with_summary and not went_well for start, went_well in self._seen)
        shares = _shares(self._weights).items()
        sure = (b for b, share in shares if b is not None and share >= self._thresholds.confirm_at)
        return next(sure, None) if is_repeated else None

    @property
    def is_settled(self) -> bool:
        is_cleared = _shares(self._weights)[None] >= 1 - self._thresholds.clear_at
        return is_cleared or self.harmful_boundary is not None

    def next_start(self, costs: Sequence[float]) -> Start:
        """Choose the start that tells most for its price, given what a rerun from each boundary costs."""
        now, total = _entropy(_shares(self._weights).values()), sum(self._weights.values())

        def worth(start: Start) -> float:
            outcomes = [self._after(start, went_well) for went_well in (False, True)]
            left = sum(sum(after.values()) / total * _entropy(_shares(after).values()) for after in outcomes)
            # At full weight the price keeps it on cheap late starts, which cannot settle an early boundary.
            return (now - left) / math.sqrt(costs[start.boundary])

        is_repeated = any(start.with_summary for start, _ in self._seen)
        is_sure = max(_shares(self._weights).values()) >= self._thresholds.confirm_at
        return max((s for s in self._starts if s.with_summary or is_repeated or not is_sure), key=worth)

    def _after(self, start: Start, went_well: bool) -> dict[Hypothesis, float]:
        return {one: weight * one.likelihood(start, went_well) for one, weight in self._weights.items()}


def _prior(hypothesis: Hypothesis, boundaries: int, likely_boundary: int | None) -> float:
    """Give the probability of the hypothesis, times that of the run having gone badly under it."""
    if (harmful := hypothesis.harmful_boundary) is not None:
        share = 1 / boundaries + LOST_VALUE_WEIGHT * (harmful == likely_boundary)
        return HARM_PRIOR * share * (1 - hypothesis.after)
    if hypothesis.drop == 0:
        return TOO_HARD_PRIOR
    # Most slips come at the end, where the deciding actions are.
    share = (1 / boundaries + (hypothesis.drop == 2 * boundaries)) / 2
    return (1 - HARM_PRIOR) * (1 - hypothesis.before) * share


def _shares(weights: dict[Hypothesis, float]) -> dict[int | None, float]:
    """Sum the probabilities by the boundary that each hypothesis blames, if any."""
    shares: dict[int | None, float] = {}
    total = sum(weights.values())
    for hypothesis, weight in weights.items():
        shares[hypothesis.harmful_boundary] = shares.get(hypothesis.harmful_boundary, 0) + weight / total
    return shares


def _entropy(shares: Iterable[float]) -> float:
    return -sum(share * math.log(share) for share in shares if share > 0)
