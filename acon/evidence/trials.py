"""Outcomes at one level of evidence, each measured once and side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from acon.evidence.levels import Evidence, Outcome, Sample
from acon.evidence.split import Sides, shuffled
from acon.parallel import parallel_map
from acon.playbook.entries import Playbook

Draw = tuple[str, Sample]
"""A task and a sample. Playbooks given the same draw share the run up to its first boundary."""


class Paired(NamedTuple):
    """One task's means over the draws where neither playbook met an error."""

    before: float
    after: float
    tokens_before: float
    tokens_after: float

    @property
    def gain(self) -> float:
        return self.after - self.before


class Trials:
    def __init__(self, evidence: Evidence, workers: int, sides: Sides | None = None) -> None:
        is_heldout = (sides or Sides()).is_heldout
        self.evidence = evidence
        self.training = shuffled([task for task in evidence.tasks if not is_heldout(task)])
        self.heldout = shuffled([task for task in evidence.tasks if is_heldout(task)])
        self._workers = workers
        self._outcomes: dict[tuple[str, Draw], Outcome | None] = {}

    @property
    def count(self) -> int:
        return len(self._outcomes)

    @property
    def is_noisy(self) -> bool:
        """Whether a second draw of a task tells enough to be worth its price."""
        return self.evidence.level != "retention"

    def run(self, playbooks: Sequence[Playbook | None], draws: Sequence[Draw], label: str) -> None:
        # Task by task, so that calls which share a history follow each other into the provider's cache.
        keyed = {_key(playbook): playbook for playbook in playbooks}
        missing = [(key, draw) for draw in draws for key in keyed if (key, draw) not in self._outcomes]
        outcomes = parallel_map(
            lambda job: self.evidence.measure(keyed[job[0]], *job[1]), missing, self._workers, label
        )
        self._outcomes.update(zip(missing, outcomes, strict=True))

    def outcomes(self, playbook: Playbook | None, draws: Sequence[Draw]) -> list[Outcome | None]:
        key = _key(playbook)
        return [self._outcomes[key, draw] for draw in draws]

    def paired(
        self, before: Playbook | None, after: Playbook, draws: Sequence[Draw], *, errors_fail: bool = False
    ) -> dict[str, Paired]:
        """With `errors_fail`, an error on one side scores nothing and costs what the other side did."""
        by_task: dict[str, list[tuple[float, ...]]] = {}
        sides = zip(draws, self.outcomes(before, draws), self.outcomes(after, draws), strict=True)
        for (task, _), old, new in sides:
            if errors_fail and (either := old or new):
                old, new = (side or replace(either, score=0) for side in (old, new))
            if old and new:
                by_task.setdefault(task, []).append((old.score, new.score, old.tokens, new.tokens))
        return {task: Paired(*map(fmean, zip(*rows, strict=True))) for task, rows in by_task.items()}


def draws_of(tasks: Sequence[str], samples: Iterable[Sample]) -> list[Draw]:
    return [(task, sample) for sample in samples for task in tasks]


def _key(playbook: Playbook | None) -> str:
    return "full" if playbook is None else playbook.hash
