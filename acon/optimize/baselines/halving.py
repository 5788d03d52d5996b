"""PAIR's way to pairs (arXiv 2609.36526): fork at every boundary, and keep the more harmful half."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from acon.evidence.live import Live
from acon.evidence.live_pairs import pair_from_live_runs
from acon.evidence.pairs import Pair
from acon.parallel import parallel_map
from acon.playbook.policy import Policy
from acon.rollout.runner import Run

ROUNDS = 3


@dataclass(frozen=True)
class Halving:
    """PAIR's settings."""

    repeats: int = 1
    """Continuations of each side, for each boundary in each round."""
    lost_success: float = 0.5
    extra_steps: float = 5
    """A boundary that lasts every round makes a pair if its summary costs either of these."""


@dataclass
class _Boundary:
    recording: Run
    index: int
    tries: list[tuple[Run, Run]] = field(default_factory=list)
    """Each without the summary, and with it."""

    def harm(self, settings: Halving) -> float:
        """1 at either threshold."""
        lost = fmean(before.trajectory.succeeded - after.trajectory.succeeded for before, after in self.tries)
        extra = fmean(after.stats.steps - before.stats.steps for before, after in self.tries)
        return max(lost / settings.lost_success, extra / settings.extra_steps)


def halving_pairs(
    live: Live, tasks: Sequence[str], policy: Policy, settings: Halving | None = None
) -> list[Pair]:
    """Find pairs, the most harmful first. Errors are left out, and so is an agent that cannot be forked."""
    settings, workers = settings or Halving(), live.session.config.concurrency
    runs = parallel_map(lambda task: live.run(policy, task, "0"), tasks, workers, "Running each task")
    alive = [_Boundary(r, n) for r in runs if not r.error for n in range(len(r.trajectory.compactions))]

    def continue_both(job: tuple[_Boundary, str]) -> tuple[Run, Run]:
        boundary, sample = job
        before, after = (live.fork(boundary.recording, boundary.index, s, sample) for s in (False, True))
        return before, after

    for number in range(ROUNDS):
        alive = alive[: math.ceil(len(alive) / 2)] if number else alive
        jobs = [(b, f"halving {b.index}/{number}/{n}") for b in alive for n in range(settings.repeats)]
        tries = parallel_map(continue_both, jobs, workers, f"Forking at each boundary, round {number + 1}")
        for (boundary, _), sides in zip(jobs, tries, strict=True):
            if not any(run.error for run in sides):
                boundary.tries.append(sides)
        alive = sorted((b for b in alive if b.tries), key=lambda b: b.harm(settings), reverse=True)
    return [_pair(boundary, policy.hash) for boundary in alive if boundary.harm(settings) >= 1]


def _pair(boundary: _Boundary, policy: str) -> Pair:
    def merit(run: Run) -> tuple[bool, int]:
        return run.trajectory.succeeded, -run.stats.steps

    before, after = zip(*boundary.tries, strict=True)
    best, worst = max(before, key=merit), min(after, key=merit)
    pair = pair_from_live_runs(best, worst, policy, boundary.index)
    if worst.trajectory.succeeded and pair.cause == "failed":
        pair = pair.model_copy(update={"cause": "extra steps"})
    return pair.with_counts(*([run.trajectory.succeeded for run in side] for side in (before, after)))
