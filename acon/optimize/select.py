"""Choosing among candidates on training samples, and among the deltas of the one that wins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from acon.evidence.evaluator import TaskSample
from acon.optimize.statistics import ROUNDING, standard_error
from acon.optimize.training import Candidate, Training
from acon.playbook.deltas import Delta, DeltaError, apply_all
from acon.playbook.entries import Playbook

LABEL = "Trying candidates on training tasks"
SCREEN_SHARE = 1 / 3
"""All candidates are scored on this share of the samples, and only the best of them on the rest."""
CREDIT_SAMPLES = 3
"""Each delta is first left out on this many samples: those where the candidate gained most."""
NO_BETTER = "The best edits did no better on training tasks."


def select_best(training: Training, best: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """Give the best of the candidates, or `best` if even that one is behind it.

    A tie goes to the candidate, since one loss can hide behind another until a later round.
    """
    screen = training.samples[: math.ceil(SCREEN_SHARE * len(training.samples))]
    if len(candidates) > 1 and training.score([one.policy for one in candidates], screen, LABEL):
        candidates = ranked(training, candidates, screen)
    if not candidates or not training.score([best.policy, candidates[0].policy], training.samples, LABEL):
        return best
    if _is_behind(training, candidates[0], best):
        training.report(NO_BETTER)
        return best
    return candidates[0]


def select_shortest(training: Training, candidates: Sequence[Candidate]) -> Candidate:
    """Give the candidate with the shortest whole runs, of those that are not behind the parent."""
    parent = training.parent
    scored = [
        one for one in candidates if training.score([parent.policy, one.policy], training.samples, LABEL)
    ]
    sound = [one for one in scored if not _is_behind(training, one, parent)]
    if scored and not sound:
        training.report("Every shorter playbook did worse on training tasks.")
    return min(sound, key=lambda one: _mean_tokens(training, one, training.samples), default=parent)


def ranked(
    training: Training, candidates: Sequence[Candidate], samples: Sequence[TaskSample]
) -> list[Candidate]:
    """Sort scored candidates, the best first. Ties keep their order."""

    def total(candidate: Candidate) -> float:
        return round(sum(one.score or 0 for one in training.scores.outcomes(candidate.policy, samples)), 6)

    return sorted(candidates, key=total, reverse=True)


def drop_idle_deltas(training: Training, best: Candidate) -> Candidate:
    """Leave out each delta in turn, drop those that the score does not miss, and credit the others."""
    if not best.deltas:
        return best
    gains = training.scores.gains(training.parent.policy, best.policy, training.samples)
    if sum(gains.values()) <= ROUNDING and not training.evaluator.is_noisy:
        training.report(NO_BETTER)
        return training.parent
    probes = sorted(gains, key=gains.__getitem__, reverse=True)[:CREDIT_SAMPLES]
    # A removal that changes nothing still shortens the playbook, so it is never idle.
    without = {d: other for d in best.deltas if d.content and (other := _without(training, best, [d]))}
    if not training.score([other.policy for other in without.values()], probes, "Crediting each entry"):
        return best
    idle = [
        delta for delta, other in without.items() if sum(_gains(training, other, best, probes)) <= ROUNDING
    ]
    # Of a pin and a guideline that do the same work, the pin stays, since it cannot be disobeyed.
    idle.sort(key=lambda delta: bool(delta.content and delta.content.kind != "guideline"))
    return _credited(training, _dropped(training, best, idle), probes)


def _dropped(training: Training, best: Candidate, idle: Sequence[Delta]) -> Candidate:
    """Drop all of `idle` if the score holds on every sample, or else try each half by itself."""
    smaller = _without(training, best, idle) if idle else None
    if smaller and smaller.deltas and _scores_as_well(training, smaller, best):
        return smaller
    for half in (idle[: len(idle) // 2], idle[len(idle) // 2 :]) if len(idle) > 1 else ():
        best = _dropped(training, best, half)
    return best


def _scores_as_well(training: Training, smaller: Candidate, best: Candidate) -> bool:
    if not training.score([smaller.policy], training.samples, "Dropping idle entries"):
        return False
    return sum(_gains(training, best, smaller, training.samples)) >= -ROUNDING


def _credited(training: Training, best: Candidate, probes: Sequence[TaskSample]) -> Candidate:
    """Count for each written entry the samples that go better, and worse, than without its delta."""
    entries = list(best.policy.playbook.entries)
    for delta in best.deltas:
        other = _without(training, best, [delta])
        if not (delta.content and other and training.score([other.policy], probes, "Crediting each entry")):
            continue
        known = [one for one in training.samples if not training.scores.count_missing([other.policy], [one])]
        gains = _gains(training, other, best, known)
        for index, entry in enumerate(entries):
            if entry.sentence == delta.content.sentence:
                helpful, harmful = (
                    sum(gain > ROUNDING for gain in gains),
                    sum(gain < -ROUNDING for gain in gains),
                )
                counts = {"helpful": entry.helpful + helpful, "harmful": entry.harmful + harmful}
                entries[index] = entry.model_copy(update=counts)
    return replace(best, policy=best.policy.with_playbook(Playbook(entries=tuple(entries))))


def _without(training: Training, candidate: Candidate, left_out: Sequence[Delta]) -> Candidate | None:
    """Rebuild a candidate without some deltas. None if a later delta depends on one of them."""
    deltas, parent = (
        tuple(delta for delta in candidate.deltas if delta not in left_out),
        training.parent.policy,
    )
    try:
        return replace(
            candidate, policy=parent.with_playbook(apply_all(parent.playbook, deltas)), deltas=deltas
        )
    except DeltaError:
        return None


def _gains(
    training: Training, before: Candidate, after: Candidate, samples: Sequence[TaskSample]
) -> list[float]:
    return list(training.scores.gains(before.policy, after.policy, samples).values())


def _is_behind(training: Training, candidate: Candidate, other: Candidate) -> bool:
    """Where runs are noisy, a candidate is behind only by more than one standard error."""
    gains = _gains(training, other, candidate, training.samples)
    allowed = standard_error(gains) if training.evaluator.is_noisy else 0
    return not gains or fmean(gains) < -allowed - ROUNDING


def _mean_tokens(training: Training, candidate: Candidate, samples: Sequence[TaskSample]) -> float:
    outcomes = training.scores.outcomes(candidate.policy, samples)
    return fmean([one.usage.tokens for one in outcomes if one.score is not None] or [math.inf])
