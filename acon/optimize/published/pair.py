"""PAIR (arXiv 2609.36526): find harmful boundaries by forking, and revise within fixed sections."""

from statistics import fmean

from acon.errors import AconError
from acon.evidence.halving import halving_pairs
from acon.evidence.live import Live
from acon.optimize.lab import Candidate, Lab
from acon.optimize.published.episodes import watch
from acon.optimize.published.prompts import Analyse, Revise
from acon.optimize.published.steps import CANDIDATES, analyse, best_rewrite, first_runs
from acon.optimize.reflector import describe

FORKS_PER_BOUNDARY = 3.5
"""Both sides of every boundary, then of half of them, then of a quarter."""
SELECTION_TASKS = 10


def pair(lab: Lab) -> Candidate | None:
    if not isinstance(live := lab.decider.evidence, Live):
        raise AconError(
            "PAIR forks live runs, so it needs a runnable agent. Run `acon collect --tasks` first."
        )
    runs = {run.task: run for run in watch(lab, lab.parent, first_runs(lab, lab.runs // 4)) if run.boundaries}
    most_compressed = sorted(runs, key=lambda task: runs[task].boundaries, reverse=True)
    selection = most_compressed[: min(SELECTION_TASKS, max(lab.runs // (4 * CANDIDATES), 1))]
    forks = FORKS_PER_BOUNDARY * fmean([run.boundaries for run in runs.values()] or [1])
    forked = list(runs)[: int(lab.runs / 2 / forks)]
    if not (pairs := halving_pairs(live, forked, lab.parent, lab.workers)):
        lab.problems.append(f"PAIR found no harmful boundary in {len(forked)} training tasks.")
        return None
    feedback = analyse(lab, Analyse, [[runs[found.task].text, describe(found)] for found in pairs])
    return best_rewrite(lab, Revise, feedback, [(task, 0) for task in selection])
