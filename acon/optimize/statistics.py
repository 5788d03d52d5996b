"""Paired comparisons. The unit is always the task, since the samples of one task are not independent."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from acon.playbook.versions import Look

EXACT_UP_TO = 14
"""Up to this many tasks, every assignment of signs is tried."""
RESAMPLES = 20_000
MOST_RESAMPLES = 2_000_000
ROUNDING = 1e-9


class Interval(NamedTuple):
    """The ends of a confidence interval."""

    low: float
    high: float


def standard_error(values: Sequence[float]) -> float:
    """Give the standard error of the mean, or 0 for fewer than two values."""
    return stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0


def interval(differences: Sequence[float], alpha: float) -> Interval:
    """Give Student's interval for the mean difference, with `alpha` left out at each end."""
    if len(differences) < 2:
        return Interval(-1, 1)
    mean, count = fmean(differences), len(differences)
    reach = -float(special.stdtrit(count - 1, alpha)) * standard_error(differences)
    if reach < ROUNDING:
        # Tasks that all agree do not make the answer exact.
        reach = unseen_share(count, alpha) * (abs(mean) or 1)
    return Interval(max(mean - reach, -1), min(mean + reach, 1))


def unseen_share(tasks: int, alpha: float) -> float:
    """Give the largest share of all tasks that a sample of this size misses with chance `alpha`."""
    return float(1 - alpha ** (1 / tasks))


def tasks_to_see(share: float, alpha: float) -> int:
    """Count the tasks that a sample needs, to miss such a share of all tasks with chance `alpha` at most."""
    return math.ceil(math.log(alpha) / math.log(1 - share))


def sign_flip(differences: Sequence[float], alpha: float) -> float:
    """Give the chance of a mean this far above zero if the two sides were interchangeable.

    Unlike the interval, it assumes no shape. It is fine enough to be compared with `alpha`.
    """
    sums = _flipped_sums(np.array([differences], dtype=float).T, alpha)[:, 0]
    return float(np.mean(sums >= sums[0] - ROUNDING))


def passes_sign_flip(looks: Sequence[Look]) -> bool:
    """Test several looks at growing results as one sign-flip test.

    Each way of swapping the two sides, task by task, is followed through all the looks. A look passes the
    highest sums among those that have not passed yet, up to its share of all ways. So looks at much the same
    results cost little, and the error rate that a look at few tasks could not use is left for the next.
    """
    tasks = sorted({task for look in looks for task in look.gains})
    gains = np.array([[look.gains.get(task, 0) for look in looks] for task in tasks], dtype=float)
    sums = _flipped_sums(gains.reshape(len(tasks), len(looks)), looks[-1].alpha)
    passed = np.zeros(len(sums), dtype=bool)
    for look, column in zip(looks, sums.T, strict=True):
        room = max(math.floor(look.alpha * len(sums) + ROUNDING) - int(passed.sum()), 0)
        cutoff = np.sort(column[~passed])[::-1][room]
        passed |= column > cutoff + ROUNDING
    return bool(passed[0])


def tasks_to_settle(differences: Sequence[float], alpha: float, power: float) -> int:
    """Count the tasks that would show a gain of the size seen so far with probability `power`."""
    moved = sum(map(bool, differences)) / len(differences)
    fewest = tasks_to_collect(tasks_to_see(0.5, alpha), moved, power)
    spread = stdev(differences) if len(differences) > 1 else 0
    z_alpha, z_power = special.ndtri([1 - alpha, power])
    # The last term is Guenther's correction for a spread that has to be estimated.
    usual = ((z_alpha + z_power) * spread / fmean(differences)) ** 2 + z_alpha**2 / 2
    return math.ceil(max(fewest, usual, len(differences) + 1))


def tasks_to_collect(wanted: int, share: float, power: float) -> int:
    """Count the tasks that hold `wanted` of a kind with probability `power`, if `share` are of that kind."""
    return wanted if share >= 1 else wanted + math.ceil(special.nbdtrik(power, wanted, share))


def _flipped_sums(gains: NDArray[np.float64], alpha: float) -> NDArray[np.float64]:
    """Sum each column of `gains` under many assignments of signs to its rows. The first flips nothing."""
    moved = gains[np.abs(gains).max(axis=1, initial=0) > ROUNDING]
    if len(moved) <= EXACT_UP_TO:
        flips = np.arange(2 ** len(moved))[:, None] >> np.arange(len(moved)) & 1
        return np.asarray((1 - 2 * flips) @ moved)
    rng, batches = np.random.default_rng(0), math.ceil(min(30 / alpha, MOST_RESAMPLES) / RESAMPLES)
    drawn = (rng.choice((-1.0, 1.0), (RESAMPLES, len(moved))) @ moved for _ in range(batches))
    return np.vstack([moved.sum(axis=0), *drawn])
