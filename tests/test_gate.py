"""The gate's error rates, by seeded simulation of the scores that it reads."""

import random
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

from acon.evidence.evaluator import Evaluator, Outcome
from acon.evidence.score_cache import ScoreCache
from acon.models.usage import Usage
from acon.optimize.gate import Gate
from acon.optimize.statistics import interval, passes_sign_flip, sign_flip
from acon.playbook.entries import Entry, Playbook
from acon.playbook.policy import Policy
from acon.playbook.versions import Look

FALSE_ACCEPT = 0.05
PARENT, CANDIDATE = (
    Policy(Playbook(entries=(Entry(id="a", text=t),)), "summary", 1) for t in ("Old.", "New.")
)


class Scores(Evaluator):
    """`draw(is_candidate, task number, rng)` gives a score, or None for an error."""

    evidence, is_noisy, estimate = "live", True, None

    def __init__(self, draw, seed=0, tasks=20, tokens=1000):
        super().__init__(SimpleNamespace(config=SimpleNamespace(concurrency=1)))
        self.heldout, self.runs = [str(n) for n in range(tasks)], 0
        self._draw, self._seed, self._tokens = draw, seed, tokens

    def evaluate(self, policy, task, sample):
        self.runs, is_new = self.runs + 1, policy is CANDIDATE
        score = self._draw(is_new, int(task), random.Random(f"{self._seed} {is_new} {task} {sample}"))
        usage = Usage(self._tokens if is_new else 1000)
        return Outcome(error="Down.") if score is None else Outcome(float(score), usage)


def coin(effect):
    return lambda is_new, task, rng: rng.random() < 0.6 + effect * is_new


def gate_on(scores, runs=400, margin=0.05, **earlier):
    return Gate(ScoreCache(scores), scores.heldout, runs, FALSE_ACCEPT, margin, **earlier)


def decide(scores, *, shorten=False, **options):
    return gate_on(scores, **options).test(PARENT, CANDIDATE, shorten=shorten)


def accepted(draw, seeds, **options):
    return fmean(decide(Scores(draw, seed), **options).verdict != "unproven" for seed in range(seeds))


@pytest.mark.parametrize("seed", range(5))
def test_looks_at_growing_results_together_keep_their_error_rate_exactly(seed):
    """Of all the ways that the signs could have fallen, no more than the allowed share may pass."""
    sizes, alphas, passes = np.random.default_rng(seed).random((3, 8)), (0.02, 0.04, 0.05), 0
    for signs in (1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)).tolist():
        gains = [
            {str(n): signs[n] * row[n] for n in range(tasks)}
            for row, tasks in zip(sizes, (5, 7, 8), strict=True)
        ]
        passes += passes_sign_flip([Look(gains=g, alpha=a) for g, a in zip(gains, alphas, strict=True)])
    assert passes == int(0.05 * 256)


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
    assert clear.runs == 200


def test_all_tests_of_all_candidates_against_one_parent_share_one_error_rate():
    gates = (gate_on(Scores(coin(0)), other_candidates=others) for others in range(2000))
    assert sum(gate.alpha(tests=10**9) for gate in gates) <= FALSE_ACCEPT


def test_a_sure_gain_still_passes_after_many_failed_tests():
    assert (
        decide(Scores(lambda is_new, task, rng: is_new, tasks=40), other_candidates=15).verdict == "improved"
    )


def test_reruns_of_a_few_tasks_prove_nothing_and_the_gate_knows_it_beforehand():
    scores = Scores(lambda is_new, task, rng: is_new, tasks=4)
    assert "at least 5 held-out tasks" in gate_on(scores).why_not()
    assert decide(scores).verdict == "unproven"
    assert gate_on(Scores(coin(0), tasks=5)).why_not() is None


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
    assert sign_flip([1] * 5, 0.05) == 1 / 32
