"""Where things go in the report's two charts. The template draws them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from acon.optimize.scores import Score

LEFT, RIGHT, TOP, BOTTOM = 48, 468, 12, 212
STEPS = 4
NEAR = 7
"""Marks closer than this would hide each other, so the later one is moved aside by this much."""


class Axis(NamedTuple):
    top: float
    start: float
    end: float

    def at(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * value / self.top, 1)

    @property
    def ticks(self) -> list[float]:
        return [self.top * step / STEPS for step in range(STEPS + 1)]


class Mark(NamedTuple):
    name: str
    x: float
    y: float
    low: float
    high: float


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    x: Axis
    y: Axis
    marks: Sequence[Mark] = ()
    lines: Sequence[Line] = ()


def score_chart(scores: Sequence[Score]) -> Chart:
    """Score against peak tokens, with each score's interval."""
    widest = max(row.peak_tokens or 0 for row in scores)
    x, y = Axis(_round_top(widest * 1.05), LEFT, RIGHT), Axis(1, BOTTOM, TOP)
    marks: list[Mark] = []
    for row in sorted(scores, key=lambda row: row.peak_tokens or 0):
        if row.score:
            place = max([x.at(row.peak_tokens or 0), *(mark.x + NEAR for mark in marks)])
            marks.append(Mark(row.name, place, *map(y.at, (row.score.mean, row.score.low, row.score.high))))
    return Chart(x, y, marks=marks)


def context_chart(sizes: Mapping[str, Sequence[int]], context_budget: int) -> Chart:
    """The size of each request of one run."""
    x = Axis(STEPS * math.ceil(max(1, *map(len, sizes.values())) / STEPS), LEFT, RIGHT)
    largest = max([context_budget, *(size for run in sizes.values() for size in run)])
    y = Axis(_round_top(largest), BOTTOM, TOP)
    lines = [
        Line(name, [(x.at(n), y.at(size)) for n, size in enumerate(run, 1)]) for name, run in sizes.items()
    ]
    return Chart(x, y, lines=lines)


def _round_top(most: float) -> float:
    """The least top at or above `most` whose ticks are round numbers."""
    unit = 10 ** math.floor(math.log10(max(most / STEPS, 10)))
    tops = (step * unit * STEPS for step in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10))
    return float(next(top for top in tops if top >= most))
