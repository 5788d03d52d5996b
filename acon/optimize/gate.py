"""The one test on held-out tasks that decides whether `current` moves."""

import math
from dataclasses import dataclass
from statistics import fmean

from acon.evidence.trials import Draw, Paired, Trials, draws_of
from acon.optimize.statistics import interval, sign_flip, tasks_to_settle
from acon.playbook.entries import Playbook
from acon.playbook.versions import Heldout, Verdict

FALSE_ACCEPT = 0.05
FIRST_TEST_SHARE = 0.7
LOOK_SHARES = (0.1, 0.15, 0.75)
MAX_REPEATS = 8
MIN_SAVING = 0.03
MAX_EXTRA_ERRORS = 0.1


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

    @property
    def tasks(self) -> list[str]:
        return self.trials.heldout[: self.runs // 2]

    @property
    def repeats(self) -> int:
        return (
            min(self.runs // (2 * len(self.tasks)), MAX_REPEATS) if self.tasks and self.trials.is_noisy else 1
        )

    def test(self, parent: Playbook, candidate: Playbook, *, shorten: bool = False) -> Decision:
        """Looks up to three times, so that a clear case stops early. The looks share one error rate."""
        decision = Decision("unproven", None, "There is no held-out task to test on. Collect more tasks.")
        for look, (repeats, alpha) in enumerate(self._looks() if self.tasks else ()):
            draws = draws_of(self.tasks, range(repeats))
            self.trials.run([parent, candidate], draws, "Testing on held-out tasks")
            decision = self._judge(parent, candidate, draws, alpha, shorten)
            if decision.verdict != "unproven" or self._is_hopeless(decision.heldout, look, shorten):
                break
        return decision

    def _looks(self) -> list[tuple[int, float]]:
        looks: dict[int, float] = {}
        for repeats, share in zip((1, math.ceil(self.repeats / 3), self.repeats), LOOK_SHARES, strict=True):
            looks[repeats] = looks.get(repeats, 0) + share * allowance(self.failed_tests)
        return list(looks.items())

    def _judge(
        self, parent: Playbook, candidate: Playbook, draws: list[Draw], alpha: float, shorten: bool
    ) -> Decision:
        if not (paired := self.trials.paired(parent, candidate, draws)):
            return Decision("unproven", None, "Every held-out run ended in an error. See `acon eval`.")
        heldout = _summary(paired, alpha, len(draws))
        # Errors are left out of the scores, so a candidate must not get to pass by causing them.
        before, after = (self.trials.outcomes(side, draws).count(None) for side in (parent, candidate))
        if after - before > MAX_EXTRA_ERRORS * len(draws):
            return Decision(
                "unproven", heldout, f"It ended {after} runs in an error, against {before} before."
            )
        if not shorten and heldout.p_value <= alpha and heldout.low > 0:
            return Decision("improved", heldout)
        if shorten and self._is_leaner(paired, heldout, alpha):
            return Decision("leaner", heldout)
        return Decision("unproven", heldout, self._advice(paired, heldout, shorten))

    def _is_leaner(self, paired: list[Paired], heldout: Heldout, alpha: float) -> bool:
        # Seeing no task get worse says little until a loss of the margin's size would have shown itself.
        is_enough = (1 - self.margin) ** heldout.runs <= alpha
        savings = [task.tokens_before * (1 - MIN_SAVING) - task.tokens_after for task in paired]
        return is_enough and heldout.low > -self.margin and sign_flip(savings) <= alpha

    def _is_hopeless(self, heldout: Heldout | None, look: int, shorten: bool) -> bool:
        if heldout is None or (shorten and _saving(heldout) < MIN_SAVING):
            return True
        floor = -self.margin if shorten else 0
        return (heldout.after - heldout.before if look else heldout.high) <= floor

    def _advice(self, paired: list[Paired], heldout: Heldout, shorten: bool) -> str:
        if shorten and _saving(heldout) < MIN_SAVING:
            return "It did not make whole runs shorter."
        gains = [task.gain + self.margin * shorten for task in paired]
        if fmean(gains) <= 0:
            return "It did no better than its parent. Run `acon optimize` again to try other edits."
        needed = tasks_to_settle(gains, allowance(self.failed_tests + 1))
        return (
            f"This could be chance. About {needed} held-out tasks would settle it, and there are "
            f"{len(paired)}: collect about {2 * (needed - len(paired))} more tasks like these, then run "
            "`acon optimize` again."
        )


def allowance(failed_tests: int) -> float:
    """Shrinks with each failed test so that all tests against one parent add up to `FALSE_ACCEPT`."""
    if not failed_tests:
        return FALSE_ACCEPT * FIRST_TEST_SHARE
    return FALSE_ACCEPT * (1 - FIRST_TEST_SHARE) / (failed_tests * (failed_tests + 1))


def _summary(paired: list[Paired], alpha: float, runs: int) -> Heldout:
    gains = [task.gain for task in paired]
    means = dict(zip(Paired._fields, map(fmean, zip(*paired, strict=True)), strict=True))
    low, high = interval(gains, alpha)
    return Heldout(
        tasks=len(paired),
        runs=runs,
        low=low,
        high=high,
        confidence=1 - 2 * alpha,
        p_value=sign_flip(gains),
        **means,
    )


def _saving(heldout: Heldout) -> float:
    return 1 - heldout.tokens_after / max(heldout.tokens_before, 1)
