"""Paired comparisons. The unit is always the task, since runs of one task are not independent."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

RESAMPLES = 4999
MOST_RESAMPLES = 2_000_000
MAX_OVERLAP = 0.9999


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


def overlap(earlier: Sequence[float], later: Sequence[float]) -> float:
    """The correlation of two looks at the same tasks, if the two sides are interchangeable."""
    size = np.linalg.norm(earlier) * np.linalg.norm(later)
    return float(np.clip(np.dot(earlier, later) / size, 0, MAX_OVERLAP)) if size else 0


def next_level(level: float, share: float, correlation: float) -> float:
    """The level at which a look passes by chance, where one at `level` just failed, with chance `share`."""
    both = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])

    def excess(new: float) -> float:
        return float(new - both.cdf(special.ndtri([level, new])) - share)

    return float(optimize.brentq(excess, share / 2, 2 * (share + level))) if level else share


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
