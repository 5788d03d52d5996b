"""The one test on held-out tasks that decides whether `current` moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from acon.evidence.levels import Sample
from acon.evidence.trials import Draw, Paired, Trials, draws_of
from acon.optimize.statistics import (
    interval,
    next_level,
    overlap,
    sign_flip,
    tasks_to_see,
    tasks_to_settle,
    unseen_share,
)
from acon.playbook.entries import Playbook
from acon.playbook.versions import Heldout, Verdict

FALSE_ACCEPT = 0.05
FIRST_TEST_SHARE = 0.7
MAX_LOOKS = 8
SPENDING = 0.6
"""A share of the test may use that share of the error rate, to this power."""
LAST_LOOK_SHARE = 1 / 3
"""About how much of a test's error rate its last look has."""
DRAWS_PER_LOOK = 16
MAX_REPEATS = 12
REPEATS_PER_OPENING = 3
PATIENCE = 1 / 3
"""The share of the test after which a candidate that is not ahead is given up."""
MIN_SAVING = 0.03
MAX_EXTRA_ERRORS = 0.1
LABEL = "Testing on held-out tasks"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    heldout: Heldout | None
    reason: str = ""
    """Why the version is unproven, and what would settle it."""


@dataclass(frozen=True)
class Gate:
    trials: Trials
    runs: int
    """The most runs that the test may use, both sides together."""
    margin: float
    failed_tests: int
    """How many candidates have already failed against this parent."""
    earlier_tests: int = 0
    """Of any parent. Each test has runs of its own, so that no luck carries over from the one before."""

    @property
    def tasks(self) -> list[str]:
        return self.trials.heldout[: self.runs // 2]

    @property
    def repeats(self) -> int:
        """With too few tasks to pass at all, one run of each is enough to say where things stand."""
        can_pass = 0.5 ** len(self.tasks) <= allowance(self.failed_tests)
        return (
            min(self.runs // (2 * len(self.tasks)), MAX_REPEATS) if can_pass and self.trials.is_noisy else 1
        )

    @property
    def draws(self) -> int:
        return len(self.tasks) * self.repeats

    def test(self, parent: Playbook, candidate: Playbook, *, shorten: bool = False) -> Decision:
        """Looks several times, so that a clear case stops early. The looks share one error rate."""
        if not self.tasks:
            return Decision("unproven", None, "There is no held-out task to test on. Collect more tasks.")
        alpha, spent, earlier = 0.0, 0.0, self._claims({}, shorten)
        for draws, progress in self._looks(parent, candidate):
            if not (paired := self.trials.paired(parent, candidate, draws)):
                return Decision("unproven", None, "Every held-out run ended in an error. See `acon eval`.")
            claims, share = self._claims(paired, shorten), self._allowed(progress) - spent
            alpha = next_level(alpha, share, min(map(overlap, earlier, claims)))
            decision = self._judge(parent, candidate, draws, alpha, shorten)
            if decision.verdict != "unproven" or self._is_hopeless(decision.heldout, progress, shorten):
                break
            spent, earlier = spent + share, claims
        return decision

    def _looks(self, parent: Playbook, candidate: Playbook) -> Iterator[tuple[list[Draw], float]]:
        """The draws that have been run by each look, and the share of the test that they are."""
        first = self.earlier_tests * MAX_REPEATS * self.trials.is_noisy
        planned = draws_of(self.tasks, map(_sample, range(first, first + self.repeats)))
        looks, twice = max(min(len(planned) // DRAWS_PER_LOOK, MAX_LOOKS), 1), planned[: 2 * len(self.tasks)]
        for look in range(1, looks + 1):
            # A few tasks cannot give a very small p-value, so an early look would only waste error rate.
            if look < looks and self._allowed(look / looks) < 0.5 ** (len(self.tasks) - 1):
                continue
            draws = planned[: len(planned) * look // looks]
            self.trials.run([parent, candidate], draws[: len(twice)], LABEL)
            if len(draws) > len(twice) and all(self._is_steady(side, twice) for side in (parent, candidate)):
                yield twice, 1
                return
            self.trials.run([parent, candidate], draws, LABEL)
            yield draws, look / looks

    def _is_steady(self, playbook: Playbook, twice: list[Draw]) -> bool:
        """Whether every task scored the same both times, so that more reruns would tell nothing new."""
        scores = [one and one.score for one in self.trials.outcomes(playbook, twice)]
        return None not in scores and scores[: len(self.tasks)] == scores[len(self.tasks) :]

    def _allowed(self, progress: float) -> float:
        return float(allowance(self.failed_tests) * progress**SPENDING)

    def _claims(self, paired: dict[str, Paired], shorten: bool) -> list[list[float]]:
        """By task, each difference whose mean must be shown to be above zero."""
        tasks = [paired.get(task) for task in self.tasks]
        gains = [task.gain + self.margin * shorten if task else 0 for task in tasks]
        return [gains, [_saved(task) if task else 0 for task in tasks]] if shorten else [gains]

    def _judge(
        self, parent: Playbook, candidate: Playbook, draws: list[Draw], alpha: float, shorten: bool
    ) -> Decision:
        paired = list(self.trials.paired(parent, candidate, draws).values())
        heldout = _summary(paired, alpha, len(draws), shorten)
        if not self._passes(paired, heldout, alpha, shorten):
            return Decision("unproven", heldout, self._advice(paired, heldout, shorten))
        # Errors are left out of the scores, so a candidate must not get to pass by causing them.
        before, after = (self.trials.outcomes(side, draws).count(None) for side in (parent, candidate))
        if after > before:
            strict = list(self.trials.paired(parent, candidate, draws, errors_fail=True).values())
            holds = self._passes(strict, _summary(strict, alpha, len(draws), shorten), alpha, shorten)
            if not holds or after - before > MAX_EXTRA_ERRORS * len(draws):
                reason = f"It ended {after} runs in an error, against {before} before."
                return Decision("unproven", heldout, reason)
        return Decision("leaner" if shorten else "improved", heldout)

    def _passes(self, paired: list[Paired], heldout: Heldout, alpha: float, shorten: bool) -> bool:
        if not shorten:
            return heldout.p_value <= alpha and heldout.low > 0
        return heldout.low > -self.margin and sign_flip(list(map(_saved, paired)), alpha) <= alpha

    def _is_hopeless(self, heldout: Heldout | None, progress: float, shorten: bool) -> bool:
        if heldout is None or (shorten and _saving(heldout) < MIN_SAVING):
            return True
        floor = -self.margin if shorten else 0
        return (heldout.after - heldout.before if progress >= PATIENCE else heldout.high) <= floor

    def _advice(self, paired: list[Paired], heldout: Heldout, shorten: bool) -> str:
        if shorten and _saving(heldout) < MIN_SAVING:
            return "It did not make whole runs shorter."
        gains = [task.gain + self.margin * shorten for task in paired]
        if fmean(gains) <= 1e-9:
            return "It did no better than its parent. Run `acon optimize` again to try other edits."
        next_alpha = allowance(self.failed_tests + 1) * LAST_LOOK_SHARE
        needed, doubt = tasks_to_settle(gains, next_alpha), "This could be chance."
        if shorten and heldout.low <= -self.margin:
            needed = max(needed, tasks_to_see(self.margin, next_alpha))
            doubt = (
                f"It may cost up to {-heldout.low:.0%} of the score, and [optimize] margin in acon.toml "
                f"allows {self.margin:.0%}."
            )
        return (
            f"{doubt} About {needed} held-out tasks would settle it, and there are "
            f"{len(paired)}: collect about {2 * (needed - len(paired))} more tasks like these, then run "
            "`acon optimize` again."
        )


def allowance(failed_tests: int) -> float:
    """Shrinks with each failed test so that all tests against one parent add up to `FALSE_ACCEPT`."""
    if not failed_tests:
        return FALSE_ACCEPT * FIRST_TEST_SHARE
    return FALSE_ACCEPT * (1 - FIRST_TEST_SHARE) / (failed_tests * (failed_tests + 1))


def _sample(number: int) -> Sample:
    """The two sides are alike up to the first boundary, so running that part again tells little."""
    rerun = number % REPEATS_PER_OPENING
    return f"{number - rerun}.{rerun}" if rerun else number


def _summary(paired: list[Paired], alpha: float, runs: int, shorten: bool) -> Heldout:
    gains = [task.gain for task in paired]
    means = dict(zip(Paired._fields, map(fmean, zip(*paired, strict=True)), strict=True))
    low, high = interval(gains, alpha)
    if shorten:
        # A shorter summary may ruin a rare kind of task, which no number of reruns of the others shows.
        low = max(min(low, fmean(gains) - unseen_share(len(gains), alpha)), -1)
    return Heldout(
        tasks=len(paired),
        runs=runs,
        low=low,
        high=high,
        confidence=1 - 2 * alpha,
        p_value=sign_flip(gains, alpha),
        **means,
    )


def _saved(task: Paired) -> float:
    return task.tokens_before * (1 - MIN_SAVING) - task.tokens_after


def _saving(heldout: Heldout) -> float:
    return 1 - heldout.tokens_after / max(heldout.tokens_before, 1)
