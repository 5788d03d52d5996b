"""Paired comparisons. The unit is always the task, since runs of one task are not independent."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 9999


class Interval(NamedTuple):
    low: float
    high: float


def interval(differences: Sequence[float], alpha: float) -> Interval:
    """Student's interval for the mean difference, with `alpha` left out at each end."""
    if len(differences) < 2:
        return Interval(-1, 1)
    reach = stats.t.isf(alpha, len(differences) - 1) * stdev(differences) / math.sqrt(len(differences))
    return Interval(max(fmean(differences) - float(reach), -1), min(fmean(differences) + float(reach), 1))


def sign_flip(differences: Sequence[float]) -> float:
    """The chance of a mean this far above zero if the two sides were interchangeable.

    Unlike the interval, it assumes no shape and is not fooled by a few tasks that happen to agree.
    """
    moved = [difference for difference in differences if difference]
    if len(moved) < 2:
        return 0.5 if sum(moved) > 0 else 1
    test = stats.permutation_test(
        (moved,), np.mean, permutation_type="samples", alternative="greater", n_resamples=RESAMPLES, rng=0
    )
    return float(test.pvalue)


def tasks_to_settle(differences: Sequence[float], alpha: float) -> int:
    """How many tasks would show a gain of the size seen so far, four times in five."""
    fewest = math.ceil(-math.log2(alpha)) * len(differences) / sum(map(bool, differences))
    spread = stdev(differences) if len(differences) > 1 else 0
    usual = ((stats.norm.isf(alpha) + stats.norm.isf(0.2)) * spread / fmean(differences)) ** 2
    return math.ceil(max(fewest, usual, len(differences) + 1))
