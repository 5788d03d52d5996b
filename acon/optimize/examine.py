"""What a playbook still gets wrong on training tasks, with the agent's own slips taken out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from acon.evidence.live import Live, contrast_runs
from acon.evidence.pairs import Pair
from acon.evidence.retention import check, retention_pair
from acon.optimize.lab import Lab
from acon.parallel import parallel_map
from acon.playbook.entries import Playbook
from acon.rollout.runner import Run

RETRIES = 2
"""How often a failed run is continued from its last summary before that summary is blamed."""
FEW_FAILURES = 4
"""This few of a draft's may all be the agent's slips, so they get one more try before they cost a round."""
FULL_TRIES = 3


@dataclass(frozen=True)
class Findings:
    scores: dict[str, float]
    """By task. A live run scores the best of its tries."""
    pairs: list[Pair]

    def updated(self, newer: "Findings") -> "Findings":
        """A task that was not run again keeps its score."""
        return Findings(self.scores | newer.scores, newer.pairs)

    def gains_over(self, other: "Findings") -> list[float]:
        return [score - other.scores[task] for task, score in self.scores.items() if task in other.scores]


def collected(lab: Lab, tasks: Sequence[str]) -> Findings:
    """The parent as `collect` found it. A live failure that made no pair may have been a slip."""
    draws, paired = [(task, 0) for task in tasks], {pair.task for pair in lab.pairs}
    lab.decider.run([lab.parent], draws, "Scoring the current version")
    outcomes = zip(tasks, lab.decider.outcomes(lab.parent, draws), strict=True)
    scores = {
        task: one.score for task, one in outcomes if one and (not one.run or one.score == 1 or task in paired)
    }
    return Findings(scores, lab.pairs)


def examine(lab: Lab, playbook: Playbook, tasks: Sequence[str], looks: int = 1) -> Findings:
    """Runs the tasks up to `looks` times, for as long as some fail and none makes a pair."""
    found = _look(lab, playbook, tasks, 0)
    is_flawless = all(
        one and one.score == 1 for one in lab.decider.outcomes(playbook, [(t, 0) for t in tasks])
    )
    for sample in range(1, 1 if is_flawless or not lab.decider.is_noisy else looks):
        if not found.pairs and lab.runs_left >= len(tasks):
            found = _look(lab, playbook, tasks, sample)
    return found


def _look(lab: Lab, playbook: Playbook, tasks: Sequence[str], sample: int) -> Findings:
    draws, live = [(task, sample) for task in tasks], lab.decider.evidence
    lab.decider.run([playbook], draws, "Looking for what is still lost")
    outcomes = dict(zip(tasks, lab.decider.outcomes(playbook, draws), strict=True))
    # An error is left out, as it is for the parent. The gate stops a playbook that causes them.
    scores = {task: outcome.score for task, outcome in outcomes.items() if outcome}
    if isinstance(live, Live):
        runs = {task: one.run for task, one in outcomes.items() if one and one.run}
        failed = {task: run for task, run in runs.items() if scores[task] < 1 and run.trajectory.compressed}
        pairs = _repeated_failures(lab, live, playbook, failed, scores, sample)
    else:
        pairs = [pair for task in scores if scores[task] < 1 for pair in _lost_values(lab, playbook, task)]
    lab.found += pairs
    lab.guard_against(pairs)
    return Findings(scores, pairs)


def _repeated_failures(
    lab: Lab, live: Live, playbook: Playbook, failed: dict[str, Run], scores: dict[str, float], look: int
) -> list[Pair]:
    """Failures that come back each time, beside a full run that did better. Raises `scores` as it goes."""

    def tried(tasks: list[str], run: Callable[[str, int], Run], number: int) -> dict[str, Run]:
        tasks = lab.afford(tasks)
        runs = parallel_map(lambda task: run(task, number), tasks, lab.workers, "Trying failures again")
        return {task: one for task, one in zip(tasks, runs, strict=True) if not one.error}

    def again(task: str, number: int) -> Run:
        last, sample = len(failed[task].trajectory.compactions) - 1, f"{look} again {number}"
        fork = live.fork(failed[task], last, True, sample) if last >= 0 and lab.can_fork else None
        if fork and not fork.retraced:
            lab.can_fork = False
        return fork if fork and fork.retraced else live.run(playbook, task, sample)

    suspects, retries, is_draft = list(failed), 0, playbook is not lab.parent
    while suspects and retries < RETRIES + (is_draft and len(suspects) <= FEW_FAILURES):
        runs = tried(suspects, again, retries)
        scores |= {task: max(scores[task], _reward(run)) for task, run in runs.items()}
        suspects, retries = [task for task in runs if scores[task] < 1], retries + 1

    def beaten(task: str) -> bool:
        return any(_reward(run) > scores[task] for run in lab.full_runs[task])

    for number in range(FULL_TRIES):
        due = [task for task in suspects if len(lab.full_runs[task]) == number and not beaten(task)]
        for task, run in tried(due, lambda task, n: live.run(None, task, str(n)), number).items():
            lab.full_runs[task].append(run)
    return [
        contrast_runs(max(lab.full_runs[task], key=_reward), failed[task], playbook.hash).tallied(
            [_reward(run) > scores[task] for run in lab.full_runs[task]], [False] * (1 + retries)
        )
        for task in filter(beaten, suspects)
    ]


def _reward(run: Run) -> float:
    return min(max(run.trajectory.reward or 0, 0), 1)


def _lost_values(lab: Lab, playbook: Playbook, task: str) -> list[Pair]:
    return [
        retention_pair(case, found, playbook.hash)
        for case in lab.cases_of(task)
        if not case.trajectory.failed
        for found in check(case, lab.compressors(playbook))
        if found.result.ok and found.lost
    ]
