"""Which suspects are worth the price of confirming.

Held-out tasks are never learned from, and a few pairs with one source teach all that many would.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from acon.evidence.pairs import Pair
from acon.evidence.split import Sides

FIRST_BATCH = 3
ENOUGH_OF_A_FIELD = 3
ENOUGH_OF_A_CAUSE = 8
"""Pairs that point at no field may share a cause and still hold different lessons."""
MOST_TRIED = 40
PATIENCE = 24
"""After this many suspects in a row that come to nothing, the rest are left."""
RELIABLE = 0.75
"""The share of a field's suspects that must have been confirmed for the rest to be believed."""


class Suspected(Protocol):
    @property
    def task(self) -> str: ...

    @property
    def draft(self) -> Pair | None: ...


S = TypeVar("S", bound=Suspected)


@dataclass
class Docket(Generic[S]):
    waiting: list[S]
    sides: Sides
    exhaustive: bool = False
    """Whether to confirm them all, whatever it costs."""
    long_shots: bool = False
    """Whether suspects without a draft are so costly that they are tried only when little else is found."""
    _in_vain: int = 0
    _tried: Counter[tuple[str, ...]] = field(default_factory=Counter)
    _confirmed: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def batches(self) -> Iterator[list[S]]:
        """Small at first, since one batch makes the next cheaper. `record` each before the next."""
        # With nothing to learn from, what the held-out tasks show is all that the user would get to see.
        has_training = not all(self.sides.is_heldout(suspect.task) for suspect in self.waiting)
        self.waiting.sort(key=lambda suspect: (not suspect.draft, not (suspect.draft and suspect.draft.lost)))
        size = FIRST_BATCH

        def is_useful(suspect: S) -> bool:
            return self._in_vain < PATIENCE and not (has_training and self.sides.is_heldout(suspect.task))

        def is_likely(suspect: S) -> bool:
            return is_useful(suspect) and not (self.long_shots and suspect.draft is None)

        def is_last_resort(suspect: S) -> bool:
            return is_useful(suspect) and self._confirmed.total() < ENOUGH_OF_A_FIELD

        while batch := self._take(size, is_likely) or self._take(size, is_last_resort):
            yield batch
            size = 2 * size if self.exhaustive else min(2 * size, PATIENCE // 2)

    def record(self, suspect: S, confirmed: Pair | None) -> None:
        self._tried[_source(suspect)] += 1
        self._in_vain = 0 if confirmed else self._in_vain + 1
        if confirmed and (confirmed.source == _source(suspect) or not _names_field(suspect)):
            self._confirmed[_source(suspect)] += 1

    def believed(self) -> list[Pair]:
        """The suspects that were not tried, and lost a field whose loss is by now known to do harm."""
        return [
            suspect.draft
            for suspect in self.waiting
            if suspect.draft and _names_field(suspect)
            if self._confirmed[_source(suspect)] >= max(1, RELIABLE * self._tried[_source(suspect)])
        ]

    def _take(self, size: int, is_wanted: Callable[[S], bool]) -> list[S]:
        batch: list[S] = []
        rest: list[S] = []
        taken: Counter[tuple[str, ...]] = Counter()
        for suspect in self.waiting:
            source = _source(suspect)
            enough = ENOUGH_OF_A_FIELD if _names_field(suspect) else ENOUGH_OF_A_CAUSE
            is_short = self._confirmed[source] < enough and self._tried[source] < MOST_TRIED
            is_due = self.exhaustive or (is_wanted(suspect) and is_short and taken[source] < enough)
            if is_due and len(batch) < size:
                batch.append(suspect)
                taken[source] += 1
            else:
                rest.append(suspect)
        self.waiting = rest
        return batch


def _source(suspect: Suspected) -> tuple[str, ...]:
    return suspect.draft.source if suspect.draft else ()


def _names_field(suspect: Suspected) -> bool:
    return bool(suspect.draft and suspect.draft.lost and suspect.draft.lost[0].path)
