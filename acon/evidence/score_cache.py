"""Outcomes of one evaluator, each measured once and side by side."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from acon.evidence.evaluator import Baseline, Evaluator, Outcome, TaskSample
from acon.models.reply import ModelError
from acon.parallel import parallel_map
from acon.playbook.policy import Policy

Job = tuple[Policy | Baseline, TaskSample]


class Paired(NamedTuple):
    """One task's means under two policies, over the samples where both have a score."""

    before: float
    after: float
    tokens_before: float
    tokens_after: float

    @property
    def gain(self) -> float:
        return self.after - self.before


class ScoreCache:
    """Runs an evaluator in parallel, and remembers its outcomes."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        # The models limit the calls in flight. Spare threads have the next request ready when one ends,
        # and a concurrency of 1 gets none, so that its calls keep their order.
        self._workers = 2 * evaluator.session.config.concurrency - 1
        self._outcomes: dict[tuple[str, TaskSample], Outcome] = {}

    def __len__(self) -> int:
        return len(self._outcomes)

    def run(self, policies: Iterable[Policy | Baseline], samples: Sequence[TaskSample], label: str) -> None:
        """Score each policy on each sample where that has not been done."""
        policies = list(policies)
        # Sample by sample, so that calls which share a history follow each other into the provider's cache.
        self.run_jobs([(policy, sample) for sample in samples for policy in policies], label)

    def run_jobs(self, jobs: Iterable[Job], label: str) -> None:
        """Score each policy on the sample beside it, where that has not been done."""
        keyed = (((_key(policy), sample), (policy, sample)) for policy, sample in jobs)
        missing = {key: job for key, job in keyed if key not in self._outcomes}

        def evaluate(job: Job) -> Outcome:
            try:
                return self.evaluator.evaluate(job[0], *job[1])
            except ModelError as error:
                return Outcome(error=str(error))

        outcomes = parallel_map(evaluate, list(missing.values()), self._workers, label)
        self._outcomes.update(zip(missing, outcomes, strict=True))

    def count_missing(self, policies: Iterable[Policy | Baseline], samples: Sequence[TaskSample]) -> int:
        """Count the runs that `run` would make."""
        return sum((key, one) not in self._outcomes for key in set(map(_key, policies)) for one in samples)

    def outcomes(self, policy: Policy | Baseline, samples: Sequence[TaskSample]) -> list[Outcome]:
        """Give outcomes that `run` has measured."""
        return [self._outcomes[_key(policy), sample] for sample in samples]

    def gains(self, before: Policy, after: Policy, samples: Sequence[TaskSample]) -> dict[TaskSample, float]:
        """Give the change in score on each sample where both policies have one."""
        sides = zip(samples, self.outcomes(before, samples), self.outcomes(after, samples), strict=True)
        return {
            one: new.score - old.score
            for one, old, new in sides
            if old.score is not None and new.score is not None
        }

    def paired(
        self,
        before: Policy | Baseline,
        after: Policy | Baseline,
        samples: Sequence[TaskSample],
        *,
        errors_fail: bool = False,
    ) -> dict[str, Paired]:
        """Compare two policies task by task. With `errors_fail`, an error on one side scores nothing."""
        by_task: dict[str, list[tuple[float, ...]]] = {}
        sides = zip(samples, self.outcomes(before, samples), self.outcomes(after, samples), strict=True)
        for (task, _), old, new in sides:
            scored = [side for side in (old, new) if side.score is not None]
            if len(scored) == 2 or (scored and errors_fail and (old.error or new.error)):
                tokens = scored[0].usage.tokens, scored[-1].usage.tokens
                by_task.setdefault(task, []).append((old.score or 0, new.score or 0, *tokens))
        return {task: Paired(*map(fmean, zip(*rows, strict=True))) for task, rows in by_task.items()}


def _key(policy: Policy | Baseline) -> str:
    return policy.value if isinstance(policy, Baseline) else policy.hash
