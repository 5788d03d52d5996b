"""Choosing among candidates on training tasks, from cheap evidence to costly."""

import math
from dataclasses import replace
from itertools import count, islice
from statistics import fmean

from acon.evidence.trials import Draw, Trials
from acon.optimize.lab import Candidate, Lab
from acon.optimize.statistics import interval
from acon.playbook.entries import Playbook

FIRST_ROUND = 6
BEHIND = 0.1
"""The chance of dropping a candidate that is as good as the one it is compared with."""


def race(lab: Lab, field: list[Candidate]) -> Candidate:
    """The best candidate, with the counts of its new entries measured against the parent."""
    *screens, decider = lab.ladder
    for trials in screens:
        draws = _draws(lab, trials, FIRST_ROUND)
        if len(field) > 1 and draws:
            trials.run(
                [candidate.playbook for candidate in field], draws, f"Screening by {trials.evidence.level}"
            )
            leader = _ranked(field, trials, draws)[0]
            field = [c for c in field if not is_behind(c.playbook, leader.playbook, trials, draws)]
    # Each round doubles the tasks and halves the field, so all rounds cost about the same.
    size = max(min(FIRST_ROUND, lab.runs // (4 * len(field))), 1)
    while len(field) > 1 and (draws := _draws(lab, decider, size)):
        decider.run([candidate.playbook for candidate in field], draws, "Trying candidates on training tasks")
        field = _ranked(field, decider, draws)[: math.ceil(len(field) / 2)]
        size *= 2
    draws = final_draws(lab)
    decider.run([lab.parent, field[0].playbook], draws, "Comparing the best with its parent")
    return _counted(field[0], lab.parent, decider, draws)


def final_draws(lab: Lab) -> list[Draw]:
    return _draws(lab, lab.ladder[-1], min(2 * FIRST_ROUND, lab.runs // 4))


def is_behind(playbook: Playbook, other: Playbook, trials: Trials, draws: list[Draw]) -> bool:
    return interval([task.gain for task in trials.paired(other, playbook, draws)], BEHIND).high < 0


def _draws(lab: Lab, trials: Trials, size: int) -> list[Draw]:
    """Two tasks that went wrong for each that used to work, so that a fix is seen to break nothing."""
    failed = {pair.task for pair in lab.pairs}
    groups = (
        [task for task in trials.training if task in failed],
        [t for t in trials.training if t not in failed],
    )
    turns = [(n * pace, task) for pace, group in enumerate(groups, 1) for n, task in enumerate(group, 1)]
    tasks = [task for _, task in sorted(turns, key=lambda turn: turn[0])]
    # Sample 0 is the one that made the pairs, where the parent is known to have been unlucky.
    samples = count(1) if trials.is_noisy and tasks else [0]
    return list(islice(((task, sample) for sample in samples for task in tasks), size))


def _ranked(field: list[Candidate], trials: Trials, draws: list[Draw]) -> list[Candidate]:
    def merit(candidate: Candidate) -> tuple[float, float]:
        outcomes = trials.outcomes(candidate.playbook, draws)
        score = fmean(outcome.score if outcome else 0 for outcome in outcomes)
        tokens = fmean([outcome.tokens for outcome in outcomes if outcome] or [math.inf])
        return round(score, 6), -tokens

    return sorted(field, key=merit, reverse=True)


def _counted(winner: Candidate, parent: Playbook, trials: Trials, draws: list[Draw]) -> Candidate:
    """Each entry that the winner wrote is credited with the tasks that went better, and worse."""
    gains = [task.gain for task in trials.paired(parent, winner.playbook, draws)]
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    entries = (
        entry
        if (old := parent.find(entry.id)) and old.content == entry.content
        else entry.model_copy(update={"helpful": entry.helpful + better, "harmful": entry.harmful + worse})
        for entry in winner.playbook.entries
    )
    return replace(winner, playbook=Playbook(entries=tuple(entries)))
