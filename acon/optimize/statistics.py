"""Paired comparisons. The unit is always the task, since runs of one task are not independent."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy import special, stats

RESAMPLES = 4999
MOST_RESAMPLES = 2_000_000
POCOCK = 0.75
POCOCK_FROM = 0.03
"""Even looks at growing data overlap: from this error rate up, k of them use no more than k ** 0.75 tests."""


class Interval(NamedTuple):
    low: float
    high: float


def interval(differences: Sequence[float], alpha: float) -> Interval:
    """Student's interval for the mean difference, with `alpha` left out at each end."""
    if len(differences) < 2:
        return Interval(-1, 1)
    mean, count = fmean(differences), len(differences)
    reach = -float(special.stdtrit(count - 1, alpha)) * stdev(differences) / math.sqrt(count)
    if reach < 1e-9:
        # Tasks that all agree do not make the answer exact.
        reach = unseen_share(count, alpha) * (abs(mean) or 1)
    return Interval(max(mean - reach, -1), min(mean + reach, 1))


def unseen_share(tasks: int, alpha: float) -> float:
    """The largest share of all tasks that a sample of this size misses with chance `alpha`."""
    return float(1 - alpha ** (1 / tasks))


def tasks_to_see(share: float, alpha: float) -> int:
    return math.ceil(math.log(alpha) / math.log(1 - share))


def level_per_look(alpha: float, looks: int) -> float:
    return float(alpha / looks ** (POCOCK if alpha >= POCOCK_FROM else 1))


def sign_flip(differences: Sequence[float], alpha: float = 0.01) -> float:
    """The chance of a mean this far above zero if the two sides were interchangeable.

    Unlike the interval, it assumes no shape. It is fine enough to be compared with `alpha`.
    """
    moved = [difference for difference in differences if difference]
    if len(moved) < 2:
        return 0.5 if sum(moved) > 0 else 1
    sizes, rng = np.abs(moved), np.random.default_rng(0)
    test = stats.monte_carlo_test(
        moved,
        lambda size: sizes * rng.choice((-1, 1), size),
        np.mean,
        alternative="greater",
        n_resamples=min(max(RESAMPLES, math.ceil(30 / alpha)), MOST_RESAMPLES),
        batch=RESAMPLES,
    )
    return float(test.pvalue)


def tasks_to_settle(differences: Sequence[float], alpha: float) -> int:
    """How many tasks would show a gain of the size seen so far, four times in five."""
    fewest = math.ceil(-math.log2(alpha)) * len(differences) / sum(map(bool, differences))
    spread = stdev(differences) if len(differences) > 1 else 0
    usual = ((stats.norm.isf(alpha) + stats.norm.isf(0.2)) * spread / fmean(differences)) ** 2
    return math.ceil(max(fewest, usual, len(differences) + 1))
