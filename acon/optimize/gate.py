"""The test on held-out tasks that decides whether `current` moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from acon.evidence.evaluator import TaskSample
from acon.evidence.score_cache import Paired, ScoreCache
from acon.files import digest
from acon.optimize import statistics
from acon.playbook.policy import Policy
from acon.playbook.versions import Heldout, Look, Verdict

FIRST_SHARE = 0.8
"""The first candidate's share of a parent's error rate, and the first test's share of a candidate's."""
EARLY_LOOK_SHARE = 1 / 3
TASKS_FOR_TWO_LOOKS = 10
"""Fewer tasks give p-values that are too coarse to share between two looks."""
MAX_REPEATS = 12
MIN_SAVING = 0.03
MAX_EXTRA_ERRORS = 0.1
ADVICE_POWER = 0.95
"""Advice on how many tasks to collect aims this high, since the gain seen so far is itself an estimate."""
LABEL = "Testing on held-out tasks"


@dataclass(frozen=True)
class Decision:
    """What the gate made of a candidate."""

    verdict: Verdict
    reason: str = ""
    """Why the candidate is unproven, and what would settle it."""
    heldout: Heldout | None = None
    looks: tuple[Look, ...] = ()
    """Every look at this candidate so far."""


@dataclass(frozen=True)
class Gate:
    """Compares a candidate with its parent, so that all tests against that parent share one error rate."""

    scores: ScoreCache
    tasks: Sequence[str]
    runs: int
    """The most runs that the test may use, both sides together."""
    false_accept: float
    margin: float
    other_candidates: int = 0
    """How many were tested against this parent before this one was."""
    earlier_tests: int = 0
    earlier_looks: tuple[Look, ...] = ()
    """Of this very candidate, when there were fewer tasks."""

    @property
    def samples(self) -> list[TaskSample]:
        repeats = min(self.runs // (2 * max(len(self.tasks), 1)), MAX_REPEATS)
        return self.scores.evaluator.samples_of(self.tasks, max(repeats, 1))[: self.runs // 2]

    def alpha(self, tests: int) -> float:
        """Give the error rate that the candidate's first `tests` tests may use together."""
        others = self.other_candidates
        share = (1 - FIRST_SHARE) / (others * (others + 1)) if others else FIRST_SHARE
        return self.false_accept * share * (1 - (1 - FIRST_SHARE) / tests) if tests else 0

    def why_not(self) -> str | None:
        """Say why no candidate could pass, if none could."""
        tasks = len({sample.task for sample in self.samples})
        fewest = statistics.tasks_to_see(0.5, self.alpha(self.earlier_tests + 1))
        if tasks >= fewest:
            return None
        start = f"A test needs at least {fewest} held-out tasks to rule out chance"
        if len(self.tasks) >= fewest:
            return f"{start}, and the limits allow {tasks}. Raise them, or [optimize] runs in acon.toml."
        return f"{start}, and there are {tasks}. {_collect_more(fewest - tasks)}"

    def test(self, parent: Policy, candidate: Policy, *, shorten: bool = False) -> Decision:
        """Look halfway, so that a clear case costs half, and then at all the samples."""
        samples, spent, alpha = (
            self.samples,
            self.alpha(self.earlier_tests),
            self.alpha(self.earlier_tests + 1),
        )
        plan = [(samples, alpha)]
        if min(len(samples) // 2, len(self.tasks)) >= TASKS_FOR_TWO_LOOKS and not shorten:
            plan.insert(0, (samples[: len(samples) // 2], spent + EARLY_LOOK_SHARE * (alpha - spent)))
        looks = self.earlier_looks
        for some, allowed in plan:
            self.scores.run([parent, candidate], some, LABEL)
            decision = self._decide(parent, candidate, some, allowed, looks, shorten)
            looks, heldout = decision.looks, decision.heldout
            if decision.verdict != "unproven" or not heldout or heldout.after <= heldout.before:
                break
        return decision

    def _decide(
        self,
        parent: Policy,
        candidate: Policy,
        samples: list[TaskSample],
        alpha: float,
        looks: tuple[Look, ...],
        shorten: bool,
    ) -> Decision:
        if not (paired := self.scores.paired(parent, candidate, samples)):
            return Decision(
                "unproven", "No held-out run could be scored. `acon eval` shows why.", looks=looks
            )
        decision = self._verdict(paired, alpha, looks, len(samples), shorten)
        # Errors are left out of the scores, so a candidate must not get to pass by causing them.
        before, after = (
            sum(bool(o.error) for o in self.scores.outcomes(p, samples)) for p in (parent, candidate)
        )
        if decision.verdict != "unproven" and after > before:
            strict = self.scores.paired(parent, candidate, samples, errors_fail=True)
            holds = self._verdict(strict, alpha, looks, len(samples), shorten).verdict != "unproven"
            if not holds or after - before > MAX_EXTRA_ERRORS * len(samples):
                reason = f"It ended {after} runs in an error, against {before} before."
                return replace(decision, verdict="unproven", reason=reason)
        return decision

    def _verdict(
        self, paired: dict[str, Paired], alpha: float, looks: tuple[Look, ...], runs: int, shorten: bool
    ) -> Decision:
        claims = {
            digest(task, 8): round(_saving(one) if shorten else one.gain, 6) for task, one in paired.items()
        }
        looks = (*looks, Look(gains=claims, alpha=alpha))
        heldout = _summary(list(paired.values()), alpha, runs, shorten)
        if heldout.low > -self.margin * shorten and statistics.passes_sign_flip(looks):
            return Decision("leaner" if shorten else "improved", "", heldout, looks)
        return Decision("unproven", self._advice(list(paired.values()), heldout, shorten), heldout, looks)

    def _advice(self, paired: list[Paired], heldout: Heldout, shorten: bool) -> str:
        if shorten and fmean(map(_saving, paired)) <= 0:
            return "It did not make whole runs shorter."
        gains = [task.gain + self.margin * shorten for task in paired]
        if fmean(gains) <= statistics.ROUNDING:
            return "It did no better than its parent. Run `acon optimize` again to try other edits."
        # The next test has at least the error rate that this one could not touch.
        alpha = self.alpha(self.earlier_tests + 2) - self.alpha(self.earlier_tests + 1)
        needed, doubt = statistics.tasks_to_settle(gains, alpha, ADVICE_POWER), "This could be chance."
        if shorten and heldout.low <= -self.margin:
            needed = max(needed, statistics.tasks_to_see(self.margin, alpha))
            doubt = (
                f"It may cost up to {-heldout.low:.0%} of the score, and [optimize] margin in acon.toml "
                f"allows {self.margin:.0%}."
            )
        runs = 2 * needed * (1 if self.scores.evaluator.is_noisy else heldout.runs // len(paired))
        limit = f" Its test will take {runs:,} runs: raise [optimize] runs." * (runs > self.runs)
        return (
            f"{doubt} If the gain is as it looks, {needed} held-out tasks would settle it, and there are "
            f"{len(paired)}. {_collect_more(needed - len(paired))}{limit}"
        )


def _collect_more(heldout_tasks: int) -> str:
    more = statistics.tasks_to_collect(heldout_tasks, 0.5, ADVICE_POWER)
    return f"Collect about {more} more tasks like these, then run `acon optimize` again."


def _summary(paired: list[Paired], alpha: float, runs: int, shorten: bool) -> Heldout:
    gains = [task.gain for task in paired]
    means = dict(zip(Paired._fields, map(fmean, zip(*paired, strict=True)), strict=True))
    low, high = statistics.interval(gains, alpha)
    if shorten:
        # A shorter summary may ruin a rare kind of task, which no number of reruns of the others shows.
        low = max(min(low, fmean(gains) - statistics.unseen_share(len(gains), alpha)), -1)
    p_value = statistics.sign_flip(gains, alpha)
    return Heldout(
        tasks=len(paired), runs=runs, low=low, high=high, confidence=1 - 2 * alpha, p_value=p_value, **means
    )


def _saving(task: Paired) -> float:
    """Give the share of a task's tokens that is saved, beyond the least that is worth shipping."""
    return 1 - MIN_SAVING - task.tokens_after / max(task.tokens_before, 1)
