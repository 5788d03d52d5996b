"""Choosing among candidates on training tasks, from cheap evidence to costly."""

import math
from collections.abc import Sequence
from statistics import fmean

from acon.evidence.pairs import Pair
from acon.evidence.trials import Draw, Trials, draws_of
from acon.optimize.lab import Candidate, Lab
from acon.optimize.statistics import interval
from acon.playbook.entries import Playbook

SCREEN_TASKS = 6
FIRST_HEAT = 3
BEHIND = 0.1
"""The chance of dropping a candidate that is as good as the one it is compared with."""


def race(lab: Lab, field: list[Candidate], tasks: Sequence[str]) -> Candidate:
    """Each heat doubles the tasks and halves the field, so all heats cost about the same."""
    field, size = _screened(lab, field, tasks), FIRST_HEAT
    while len(field) > 1:
        # Enough runs are kept back to examine the winner on every task.
        affordable = (lab.runs_left - len(tasks)) // (len(field) - 1)
        if not (draws := draws_of(tasks[: max(min(size, affordable), 0)], range(1))):
            break
        lab.decider.run([one.playbook for one in field], draws, "Trying candidates on training tasks")
        field, size = _placed(field, lab.decider, draws)[: math.ceil(len(field) / 2)], 2 * size
    return field[0]


def _placed(field: list[Candidate], trials: Trials, draws: Sequence[Draw]) -> list[Candidate]:
    """A few noisy runs show only who is far behind. Of the rest, the one that answers most pairs leads."""
    by_score = ranked(field, trials, draws)

    def standing(candidate: Candidate) -> tuple[bool, int, int]:
        deltas = candidate.deltas
        pinned = {pair for d in deltas if d.content and d.content.kind == "pin" for pair in d.pairs}
        beyond_pins = [delta for delta in deltas if set(delta.pairs) - pinned]
        is_behind = _is_behind(candidate.playbook, by_score[0].playbook, trials, draws)
        return is_behind, -len({pair for delta in deltas for pair in delta.pairs}), -len(beyond_pins)

    return sorted(by_score, key=standing) if trials.is_noisy else by_score


def leanest(lab: Lab, field: list[Candidate], tasks: Sequence[str]) -> Candidate | None:
    """The one that makes whole runs shortest, of those that are not clearly worse than the parent."""
    if not field:
        return None
    draws, trials = draws_of(tasks[: lab.runs_left // (len(field) + 1)], range(1)), lab.decider
    trials.run([lab.parent, *(one.playbook for one in field)], draws, "Trying candidates on training tasks")
    if not (field := [one for one in field if not _is_behind(one.playbook, lab.parent, trials, draws)]):
        lab.problems.append("Every shorter playbook did worse on training tasks.")
    return min(field, key=lambda one: _tokens(one, trials, draws), default=None)


def mixed_tasks(lab: Lab, pairs: Sequence[Pair]) -> list[str]:
    """Two tasks that went wrong for each that used to work, so that a fix is seen to break nothing."""
    failed, training = {pair.task for pair in pairs}, lab.decider.training
    groups = [task for task in training if task in failed], [task for task in training if task not in failed]
    turns = [(n * pace, task) for pace, group in enumerate(groups, 1) for n, task in enumerate(group, 1)]
    return [task for _, task in sorted(turns, key=lambda turn: turn[0])]


def ranked(field: list[Candidate], trials: Trials, draws: Sequence[Draw]) -> list[Candidate]:
    def merit(candidate: Candidate) -> tuple[float, float]:
        outcomes = trials.outcomes(candidate.playbook, draws)
        score = fmean(outcome.score if outcome else 0 for outcome in outcomes)
        return round(score, 6), -_tokens(candidate, trials, draws)

    return sorted(field, key=merit, reverse=True)


def _screened(lab: Lab, field: list[Candidate], tasks: Sequence[str]) -> list[Candidate]:
    for trials in lab.ladder[:-1]:
        known = [task for task in dict.fromkeys([*tasks, *trials.training]) if task in trials.training]
        if len(field) > 1 and (draws := draws_of(known[:SCREEN_TASKS], range(1))):
            trials.run([one.playbook for one in field], draws, f"Screening by {trials.evidence.level}")
            leader = ranked(field, trials, draws)[0]
            field = [one for one in field if not _is_behind(one.playbook, leader.playbook, trials, draws)]
    return field


def _is_behind(playbook: Playbook, other: Playbook, trials: Trials, draws: Sequence[Draw]) -> bool:
    gains = [task.gain for task in trials.paired(other, playbook, draws).values()]
    return interval(gains, BEHIND).high < 0


def _tokens(candidate: Candidate, trials: Trials, draws: Sequence[Draw]) -> float:
    return fmean([one.tokens for one in trials.outcomes(candidate.playbook, draws) if one] or [math.inf])
