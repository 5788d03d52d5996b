"""Pairs from a task's run with full context and its run with compressed context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from acon.evidence.confirm import CannotForkError, Rerun, UnconfirmedPair
from acon.evidence.divergence import pair_from_runs
from acon.evidence.evaluator import Baseline
from acon.evidence.pairs import Pair
from acon.evidence.posterior import Start
from acon.playbook.policy import Policy
from acon.rollout.agents import RunError
from acon.rollout.conversations import main_conversation
from acon.rollout.runner import Run
from acon.trajectory.messages import render
from acon.trajectory.redact import redact

if TYPE_CHECKING:
    from acon.evidence.live import Live

EXTRA_STEPS = 3
"""So many more steps than the full run took are worth confirming."""

Symptom = Literal["failure", "repeated_calls", "steps"]


def unconfirmed_pairs(live: "Live", policy: Policy, full: Run, compressed: Run) -> list[UnconfirmedPair]:
    """List the ways in which the compressed run did worse. It can both fail and take extra steps."""
    if full.error:
        return []
    # Even if the full run failed too, since that may have been the bad luck.
    symptoms: list[Symptom] = ["failure"] if compressed.trajectory.failed else []
    if compressed.stats.repeated_calls > full.stats.repeated_calls:
        symptoms.append("repeated_calls")
    elif compressed.stats.steps >= full.stats.steps + EXTRA_STEPS:
        symptoms.append("steps")
    task, forks = compressed.trajectory.task, bool(compressed.trajectory.compactions)
    return [
        WorseRun(
            task=task, draft=None, live=live, policy=policy, full=full, compressed=compressed, symptom=symptom
        ).prepared(forks=forks)
        for symptom in symptoms
    ]


def pair_from_live_runs(full: Run, compressed: Run, policy: str, boundary: int | None = None) -> Pair:
    """Make a pair of two runs, using the exact contexts that the compressed one had."""
    steps = (step for step in main_conversation(compressed.steps) if step.compaction)
    contexts = [redact("\n".join(map(render, step.context))) for step in steps]
    return pair_from_runs(full.trajectory, compressed.trajectory, "live", policy, boundary, contexts)


@dataclass(frozen=True, kw_only=True)
class WorseRun(UnconfirmedPair):
    """A compressed run that did worse than the full run in one way."""

    live: "Live"
    policy: Policy
    full: Run
    compressed: Run
    symptom: Symptom
    forks: bool = False
    """Whether reruns continue from a boundary. Whole runs are like forks of a run with one boundary."""

    def prepared(self, *, forks: bool) -> "WorseRun":
        """Fill in what `confirm` needs to know, for forks or for whole runs."""
        draft = self._pair(self.full, self.compressed, None) if self._is_example(self.full) else None
        messages, places = self.compressed.trajectory.messages, self.compressed.trajectory.compactions
        starts = [compaction.at for compaction in places] if forks else [0]
        likely = (starts.index(draft.at) if draft.at in starts else 0) if draft and draft.lost else None
        # A slow run was picked for differing from the full run, which therefore proves nothing.
        so_far = (
            [self._as_rerun(Start(0, with_summary=False), self.full)] if self.symptom == "failure" else []
        )
        costs = [max(sum(message["role"] == "assistant" for message in messages[at:]), 1) for at in starts]
        return replace(
            self, forks=forks, draft=draft, costs=costs, likely_boundary=likely, evidence_so_far=so_far
        )

    def rerun(self, start: Start, sample: str) -> Rerun:
        if self.forks:
            run = self.live.fork(self.compressed, *start, sample)
        else:
            run = self.live.run(
                self.policy if start.with_summary else Baseline.FULL_CONTEXT, self.task, sample
            )
        if not run.retraced:
            raise CannotForkError(
                f"Task {self.task} could not be forked: {run.error}", self.prepared(forks=False)
            )
        if run.error:
            raise RunError(run.error)
        return self._as_rerun(start, run)

    def pair(self, well: Sequence[Rerun], badly: Sequence[Rerun], boundary: int) -> Pair | None:
        right = next((rerun.detail for rerun in well if self._is_example(rerun.detail)), None)
        return self._pair(right, badly[0].detail, boundary if self.forks else None) if right else None

    def _as_rerun(self, start: Start, run: Run) -> Rerun:
        replies = [render(message) for message in run.trajectory.messages if message["role"] == "assistant"]
        return Rerun(start, self._went_well(run), replies, run)

    def _went_well(self, run: Run) -> bool:
        """Whether `run` is nearer to the full run than to the compressed one, in what set them apart."""
        if self.symptom != "failure":
            own, low, high = (getattr(r.stats, self.symptom) for r in (run, self.full, self.compressed))
            return bool(own <= (low + high) / 2)
        own, low, high = (r.trajectory.reward or 0 for r in (run, self.compressed, self.full))
        return bool(own > (low + (high if high > low else 1)) / 2)

    def _is_example(self, run: Run) -> bool:
        """A run that is short because it gave up is no example to follow."""
        return self._went_well(run) and (self.symptom == "failure" or run.trajectory.succeeded)

    def _pair(self, right: Run, wrong: Run, boundary: int | None) -> Pair:
        pair = pair_from_live_runs(right, wrong, self.policy.hash, boundary)
        is_slow = self.symptom != "failure" and pair.cause in ("failed", "wrong argument")
        full = pair.full.model_copy(update={"trajectory": self.full.trajectory.id})
        return pair.model_copy(update={"cause": "extra steps" if is_slow else pair.cause, "full": full})
