"""What a method learns from, and the candidates that it makes. Nothing here comes from a held-out task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from acon.evidence.evaluator import Baseline, Outcome, TaskSample
from acon.evidence.find_pairs import CLEAR_AT
from acon.evidence.pairs import Pair
from acon.evidence.posterior import Thresholds
from acon.evidence.queue import confirm_pairs
from acon.evidence.recorded import Case, cases_by_task
from acon.evidence.score_cache import ScoreCache
from acon.models.reply import ModelError
from acon.optimize.validate import Seen, validate_deltas
from acon.parallel import parallel_map
from acon.playbook.deltas import Delta, apply_all
from acon.playbook.policy import Policy
from acon.playbook.versions import Feedback
from acon.trajectory.messages import actions_of

T = TypeVar("T")
R = TypeVar("R")

RERUNS = 4
"""The most reruns of one pair during a search."""
TRIES_FOR_PAIRS = 4
"""Harm that is spread thinly over noisy runs shows in no single pair, so the tasks are run this often."""
NO_PAIRS = (
    "There are no pairs to learn from: the training tasks lose nothing under compression. Run `acon collect` "
    "on more or longer runs, lower context_budget in acon.toml, or try `acon optimize --shorten`."
)


@dataclass(frozen=True)
class Candidate:
    """A policy with the deltas that lead to it from the parent, and what they were learned from."""

    policy: Policy
    deltas: tuple[Delta, ...] = ()
    feedback: tuple[Feedback, ...] = ()
    pairs: tuple[Pair, ...] = ()


@dataclass(kw_only=True)
class Training:
    """The training tasks of one `optimize`. It scores candidates on them, and counts the runs that takes."""

    scores: ScoreCache
    parent: Candidate
    tasks: Sequence[str]
    stored_pairs: list[Pair]
    """Those that `collect` found under the parent, or read from logs."""
    runs: int
    """The most runs that the search may use."""
    attempt: int = 0
    """How many earlier commands failed to improve the parent. Each asks the models afresh."""
    rejected: Sequence[Delta] = ()
    """What those commands tried in vain."""
    reflector: Any = None
    curator: Any = None
    """DSPy modules to use in place of the usual ones."""
    report: Callable[[str], None]
    """Notes something that went wrong, for the user to hear with the result."""

    def __post_init__(self) -> None:
        self.evaluator = self.scores.evaluator
        self.session = self.evaluator.session
        self.settings = self.session.config.optimize
        self._reruns = 0

    @property
    def runs_left(self) -> int:
        return self.runs - len(self.scores) - self._reruns

    @cached_property
    def samples(self) -> list[TaskSample]:
        """What candidates are scored on. A third of the tasks have no pair, to show what an edit breaks."""
        paired = {pair.task for pair in self.stored_pairs}
        groups = [[task for task in self.tasks if (task in paired) == wanted] for wanted in (True, False)]
        turns = [(n * pace, task) for pace, group in enumerate(groups, 1) for n, task in enumerate(group, 1)]
        tasks = [task for _, task in sorted(turns, key=lambda turn: turn[0])]
        return self.evaluator.samples_of(tasks)[: min(self.settings.samples, max(self.runs // 4, 1))]

    @cached_property
    def cases(self) -> list[Case]:
        """The recorded runs with their needs, in which pins and projections are looked for."""
        tasks = set(self.tasks)
        by_task = cases_by_task(
            (r for r in self.session.trajectories if r.task in tasks), self.session.config
        )
        return [case for cases in by_task.values() for case in cases]

    @cached_property
    def tools(self) -> frozenset[str]:
        """The names of the tools that training runs call."""
        tasks = set(self.tasks)
        messages = (m for run in self.session.trajectories if run.task in tasks for m in run.messages)
        return frozenset(call.tool for message in messages for call in actions_of(message))

    def score(self, policies: Sequence[Policy | Baseline], samples: Sequence[TaskSample], label: str) -> bool:
        """Score each policy on each sample. False, with nothing done, if too few runs are left."""
        if self.scores.count_missing(policies, samples) > max(self.runs_left, 0):
            return False
        self.scores.run(policies, samples, label)
        return True

    def find_pairs(self, candidate: Candidate) -> list[Pair]:
        """Find and confirm what a candidate still loses."""
        tasks = [sample.task for sample in self.samples]
        is_parent = not candidate.deltas
        for number in range(TRIES_FOR_PAIRS if self.evaluator.is_noisy and is_parent else 1):
            samples = [TaskSample(task, str(number)) for task in tasks] if number else self.samples
            if not self.score([candidate.policy], samples, "Looking for what is still lost"):
                break
            outcomes = self.scores.outcomes(candidate.policy, samples)
            if errors := [outcome.error for outcome in outcomes if outcome.error]:
                self.report(f"{len(errors)} training runs ended in an error, such as: {errors[0]}.")
            failed = [outcome for outcome in outcomes if outcome.score is not None and outcome.score < 1]
            if pairs := self._confirmed(failed):
                return pairs
            if not failed:
                break
        if is_parent:
            self.report(NO_PAIRS)
        return []

    def extend(
        self,
        base: Candidate,
        deltas: Iterable[Delta],
        feedback: Sequence[Feedback],
        seen: Seen,
    ) -> Candidate:
        """Apply the deltas that pass validation. `seen` is what the models read, which no entry may copy."""
        playbook, limit = base.policy.playbook, self.settings.playbook_tokens
        valid, refusals = validate_deltas(playbook, deltas, seen, self.tools, limit)
        for refusal in refusals:
            self.report(f"A delta was refused ({refusal}).")
        if not valid:
            return base
        policy = base.policy.with_playbook(apply_all(playbook, valid))
        return Candidate(
            policy, (*base.deltas, *valid), (*base.feedback, *feedback), (*base.pairs, *seen.pairs)
        )

    def ask(self, role: str, question: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Ask a model about each item. An answer that it could not give is reported and left out."""

        def attempt(item: T) -> R | ModelError:
            try:
                return question(item)
            except ModelError as error:
                return error

        answers = parallel_map(attempt, items, self.session.config.concurrency, f"Asking the {role}")
        for error in (answer for answer in answers if isinstance(answer, ModelError)):
            self.report(f"The {role} gave no usable answer: {error}.")
        return [answer for answer in answers if not isinstance(answer, ModelError)]

    def _confirmed(self, failed: list[Outcome]) -> list[Pair]:
        config = self.session.config
        if self.evaluator.makes_runs:
            # Each needs a run with full context to be compared with.
            failed = failed[: max(self.runs_left, 0) // 2]
            self._reruns += len(failed)
        found = parallel_map(lambda outcome: outcome.pairs(), failed, config.concurrency)
        thresholds = Thresholds(self.settings.learn_at, CLEAR_AT, RERUNS)
        # Enough runs are kept back to score one candidate.
        spare = max(self.runs_left - len(self.samples), 0)
        confirmed = confirm_pairs(
            (one for some in found for one in some), config, thresholds, max_reruns=spare
        )
        self._reruns += confirmed.reruns
        return confirmed.pairs


def distinct(candidates: Iterable[Candidate], base: Candidate) -> list[Candidate]:
    """Keep each candidate that differs from `base`, once."""
    by_hash = {base.policy.hash: base}
    for candidate in candidates:
        by_hash.setdefault(candidate.policy.hash, candidate)
    return list(by_hash.values())[1:]
