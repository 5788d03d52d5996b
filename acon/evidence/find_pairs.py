"""Scoring the current policy, confirming what it loses, and storing the pairs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from acon.evidence.confirm import ConfirmStatus, UnconfirmedPair
from acon.evidence.evaluator import Baseline, Evaluator, Spend, TaskSample, in_turn, total_spend
from acon.evidence.imported import imported_pairs
from acon.evidence.pairs import Pair, save_pairs
from acon.evidence.posterior import Thresholds
from acon.evidence.queue import confirm_pairs
from acon.evidence.score_cache import Job, ScoreCache
from acon.evidence.split import Split
from acon.models.usage import Estimate
from acon.parallel import parallel_map
from acon.playbook.policy import Policy
from acon.workspace.config import Config

LIMIT_SHARES = (0.5, 0.25)
"""The shares of `max_tokens` that samples may take: under the current policy, and under logged summaries."""
CLEAR_AT = 0.06
CLEAR_AT_IF_EXHAUSTIVE = 0.015
"""Lower finds more of the harm, and spends more on noise."""
NOT_REPRODUCED = (
    "Most runs had no step that could be scored. Check that [models] agent in acon.toml is the model that "
    "wrote these logs: another model takes other steps even with full context."
)
WHOLE_RUNS = (
    "Such tasks are repeated as whole runs, which cost more and cannot prove which boundary did the harm."
)


@dataclass
class Collected:
    """What `collect` found."""

    evidence: str = ""
    estimate: Estimate = field(default_factory=Estimate)
    trajectories: int = 0
    boundaries: int = 0
    pairs: list[Pair] = field(default_factory=list)
    statuses: Counter[ConfirmStatus] = field(default_factory=Counter)
    scored: int = 0
    failed: int = 0
    """How many samples ended without an error, and with one."""
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PairSearch:
    """The samples that one `collect` examines, under the current policy and under the logged summaries."""

    evaluator: Evaluator
    samples: list[TaskSample]
    logged: list[TaskSample]
    left_out: int

    @classmethod
    def plan(cls, evaluator: Evaluator, tasks: Iterable[str], split: Split, exhaustive: bool) -> "PairSearch":
        """Take samples of each task in turn, training tasks first, until there are enough."""
        tasks = set(tasks)
        ordered = [*split.training_of(tasks), *split.heldout_of(tasks)]
        every = [in_turn(samples, ordered) for samples in (evaluator.samples, evaluator.logged_samples)]
        taken = every if exhaustive else list(map(partial(_enough, evaluator), every, LIMIT_SHARES))
        return cls(evaluator, taken[0], taken[1], sum(map(len, every)) - sum(map(len, taken)))

    def estimate(self) -> Spend:
        """Estimate the spend before any reruns. A logged summary costs next to nothing beyond its facts."""
        setups = [self.evaluator.estimate_setup(*one) for one in {*self.samples, *self.logged}]
        return total_spend([*setups, *(self.evaluator.estimate(*one) for one in self.samples)])

    def run(self, split: Split, exhaustive: bool, ids: set[str]) -> Collected:
        """Find, confirm and store the pairs. `ids` are the logged runs to look for imported pairs in."""
        evaluator, session = self.evaluator, self.evaluator.session
        version = session.folder.versions.get()
        policy = session.folder.policy(version.playbook)
        config, scores = session.config, ScoreCache(evaluator)
        sides: list[Policy | Baseline] = [Baseline.FULL_CONTEXT, policy] if evaluator.makes_runs else [policy]
        jobs: list[Job] = [(side, one) for one in self.samples for side in sides]
        jobs += [(Baseline.LOGGED, one) for one in self.logged]
        scores.run_jobs(jobs, f"Looking for pairs by {evaluator.evidence}")
        outcomes = [(one, scores.outcomes(side, [one])[0]) for side, one in jobs]
        ran = [outcome.trajectory for _, outcome in outcomes if outcome.trajectory]
        session.folder.trajectories.put(ran)

        found: list[Pair | UnconfirmedPair] = [
            evaluator.to_confirm(*one) for one in imported_pairs(session, ids)
        ]
        for pairs in parallel_map(lambda one: one[1].pairs(), outcomes, config.concurrency):
            found += pairs
        # With nothing to learn from, what the held-out tasks show is all that the user would get to see.
        has_training = not all(split.is_heldout(one.task) for one in found)
        confirmed = confirm_pairs(
            found,
            config,
            _thresholds(config, exhaustive),
            is_wanted=lambda task: not (has_training and split.is_heldout(task)),
            exhaustive=exhaustive,
        )
        pairs = [
            p.model_copy(update={"version": version.name}) if p.policy else p
            for p in _distinct(confirmed.pairs)
        ]
        save_pairs(session.folder, pairs)

        errors = [f"task {task}: {outcome.error}" for (task, _), outcome in outcomes if outcome.error]
        # Runs with full context would hide an outage of the summarizer.
        errored = [bool(one.error) for one in scores.outcomes(policy, self.samples)]
        scored = sum(outcome.score is not None for _, outcome in outcomes)
        if evaluator.is_noisy and len(outcomes) - len(errors) > 2 * scored:
            session.notify(NOT_REPRODUCED)
        for fork_error in confirmed.fork_errors[:1]:
            session.notify(f"{fork_error}. {WHOLE_RUNS}")
        return Collected(
            trajectories=len(ran),
            boundaries=sum(len(run.compactions) for run in ran),
            pairs=pairs,
            statuses=confirmed.statuses,
            scored=errored.count(False),
            failed=errored.count(True),
            errors=[*errors, *confirmed.errors],
        )


def _enough(evaluator: Evaluator, samples: list[TaskSample], share: float) -> list[TaskSample]:
    if evaluator.makes_runs:
        return samples
    samples = samples[: evaluator.enough_samples]
    tokens = accumulate(
        evaluator.estimate(*one).tokens + evaluator.estimate_setup(*one).tokens for one in samples
    )
    limit = share * evaluator.session.config.optimize.max_tokens
    return samples[: max(sum(total <= limit for total in tokens), 1)]


def _thresholds(config: Config, exhaustive: bool) -> Thresholds:
    settings = config.collect
    if exhaustive:
        return Thresholds(settings.confirm_at, CLEAR_AT_IF_EXHAUSTIVE, 2 * settings.reruns)
    return Thresholds(settings.confirm_at, CLEAR_AT, settings.reruns)


def _distinct(pairs: Iterable[Pair]) -> list[Pair]:
    """Keep one live pair for each boundary, which can cause both a failure and extra steps."""
    first: dict[object, Pair] = {}
    for pair in pairs:
        first.setdefault((pair.task, pair.at) if pair.evidence == "live" else pair.id, pair)
    return list(first.values())
