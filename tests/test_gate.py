"""The gate's error rates, by seeded simulation of the scores that it reads."""

import random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from acon.evidence.levels import Outcome
from acon.evidence.trials import Trials
from acon.optimize.gate import FALSE_ACCEPT, SPENDING, Gate, allowance
from acon.optimize.statistics import interval, next_level, sign_flip
from acon.playbook.entries import Entry, Playbook

PARENT, CANDIDATE = (Playbook(entries=(Entry(id="a", text=text),)) for text in ("Old.", "New."))


class Scores(Trials):
    """`draw(is_candidate, task number, rng)` gives a score, or None for an error."""

    def __init__(self, draw, seed=0, tasks=20, tokens=1000):
        self.level, self.tasks = "live", []
        super().__init__(self, 1)
        self.heldout, self.seen = [str(n) for n in range(tasks)], {}
        self._draw, self._seed, self._tokens = draw, seed, tokens

    def run(self, playbooks, draws, label):
        pass

    def outcomes(self, playbook, draws):
        return [self._outcome(playbook is not PARENT, *draw) for draw in draws]

    def _outcome(self, *key):
        if key not in self.seen:
            score = self._draw(key[0], int(key[1]), random.Random(f"{self._seed} {key}"))
            tokens = self._tokens if key[0] else 1000
            self.seen[key] = None if score is None else Outcome(float(score), tokens, 0)
        return self.seen[key]


def coin(effect):
    return lambda is_new, task, rng: rng.random() < 0.6 + effect * is_new


def decide(scores, *, shorten=False, runs=400, margin=0.05, failed=0):
    return Gate(scores, runs, margin, failed, failed).test(PARENT, CANDIDATE, shorten=shorten)


def accepted(draw, seeds, **options):
    return fmean(decide(Scores(draw, seed), **options).verdict != "unproven" for seed in range(seeds))


@pytest.mark.parametrize("of_the_task", [0, 0.5], ids=["reruns are independent", "tasks differ"])
def test_looking_eight_times_keeps_the_error_rate(of_the_task):
    rng, looks = np.random.default_rng(0), np.arange(1, 9)
    means = rng.standard_normal((400_000, 8)).cumsum(axis=1) / looks
    means += of_the_task * rng.standard_normal((400_000, 1))
    correlations = [0, *np.diag(np.corrcoef(means.T), 1)]
    for alpha in (allowance(0), allowance(1)):
        levels = [0]
        for share, correlation in zip(
            np.diff(alpha * (np.arange(9) / 8) ** SPENDING), correlations, strict=True
        ):
            levels.append(next_level(levels[-1], share, correlation))
        crossed = means / means.std(axis=0) > stats.norm.isf(levels[1:])
        assert alpha * 0.8 <= crossed.any(axis=1).mean() <= alpha * 1.02


def test_tasks_that_go_the_same_way_twice_are_not_run_a_third_time():
    steady = Scores(lambda is_new, task, rng: is_new, tasks=5)
    assert decide(steady).verdict == "improved"
    assert len(steady.seen) == 2 * 2 * 5


def test_an_edit_with_no_effect_seldom_passes():
    assert accepted(coin(0), 100) <= FALSE_ACCEPT


def test_an_edit_that_helps_some_tasks_as_much_as_it_harms_others_seldom_passes():
    def draw(seed):
        helped = random.Random(seed).choices((-0.4, 0.4), k=20)
        return Scores(lambda is_new, task, rng: rng.random() < 0.5 + helped[task] * is_new, seed)

    assert fmean(decide(draw(seed)).verdict != "unproven" for seed in range(60)) <= FALSE_ACCEPT


def test_a_large_gain_passes_and_a_clear_one_stops_early():
    assert accepted(coin(0.2), 40) >= 0.85
    clear = Scores(lambda is_new, task, rng: is_new)
    assert decide(clear).verdict == "improved"
    assert len(clear.seen) <= 50


def test_all_tests_against_one_parent_share_one_error_rate_and_no_runs():
    assert sum(map(allowance, range(10_000))) <= FALSE_ACCEPT
    first, second = Scores(coin(0)), Scores(coin(0))
    decide(first), decide(second, failed=1)
    assert not first.seen.keys() & second.seen.keys()


def test_a_sure_gain_still_passes_after_many_failed_tests():
    assert decide(Scores(lambda is_new, task, rng: is_new, tasks=40), failed=15).verdict == "improved"


def test_reruns_of_a_few_tasks_prove_nothing():
    decision = decide(Scores(lambda is_new, task, rng: is_new, tasks=4))
    assert decision.verdict == "unproven"
    assert "more tasks" in decision.reason


def test_turning_failures_into_errors_is_no_gain():
    def draw(is_new, task, rng):
        success = rng.random() < 0.9
        return None if is_new and not success else success

    decisions = [decide(Scores(draw, seed)) for seed in range(20)]
    assert {decision.verdict for decision in decisions} == {"unproven"}
    assert any("in an error" in decision.reason for decision in decisions)


def test_errors_on_both_sides_are_not_failures():
    decision = decide(Scores(lambda is_new, task, rng: None if rng.random() < 0.05 else is_new, seed=1))
    assert (decision.verdict, decision.heldout.before, decision.heldout.after) == ("improved", 0, 1)


def test_leaner_is_not_claimed_while_a_ruined_kind_of_task_could_have_been_missed():
    def draw(seed):
        ruined = [number < 0.1 for number in (random.Random(f"{seed} {n}").random() for n in range(20))]
        return Scores(lambda is_new, task, rng: not (is_new and ruined[task]), tokens=500)

    assert all(decide(draw(seed), shorten=True).verdict == "unproven" for seed in range(30))


@pytest.mark.parametrize(
    ("tasks", "margin", "tokens", "verdict", "said"),
    [
        (100, 0.05, 500, "leaner", ""),
        (20, 0.25, 500, "leaner", ""),
        (20, 0.05, 500, "unproven", "margin"),
        (100, 0.05, 1100, "unproven", "did not make whole runs shorter"),
    ],
)
def test_leaner_needs_shorter_runs_and_enough_tasks_for_the_margin(tasks, margin, tokens, verdict, said):
    decision = decide(Scores(lambda *_: 1, tasks=tasks, tokens=tokens), shorten=True, margin=margin)
    assert decision.verdict == verdict
    assert said in decision.reason


def test_tasks_that_all_agree_still_leave_doubt():
    assert 0 < interval([1] * 10, 0.025).low < 1
    assert sign_flip([1] * 5) == pytest.approx(1 / 32, abs=0.01)
