"""PAIR (arXiv 2609.36526): find harmful boundaries by forking, and revise within fixed sections."""

from statistics import fmean

from acon.errors import AconError
from acon.evidence.live import Live
from acon.optimize.baselines.halving import halving_pairs
from acon.optimize.baselines.prompts import Analyse, Revise
from acon.optimize.baselines.runs import episodes, first_samples
from acon.optimize.baselines.steps import CANDIDATES, best_rewrite
from acon.optimize.reflector import as_case
from acon.optimize.training import Candidate, Training

FORKS_PER_BOUNDARY = 3.5
"""Both sides of every boundary, then of half of them, then of a quarter."""
SELECTION_TASKS = 10


def pair(training: Training) -> Candidate:
    """Fork at every boundary, and pick a rewrite on the tasks that were compressed most."""
    if not isinstance(live := training.evaluator, Live):
        raise AconError(
            "PAIR forks live runs, so it needs a runnable agent. Run `acon collect --tasks` first."
        )
    policy = training.parent.policy
    first = episodes(training, policy, first_samples(training, training.runs // 4))
    runs = {run.sample.task: run for run in first if run.boundaries}
    most_compressed = sorted(runs.values(), key=lambda run: run.boundaries, reverse=True)
    selection = most_compressed[: min(SELECTION_TASKS, max(training.runs // (4 * CANDIDATES), 1))]
    forks = FORKS_PER_BOUNDARY * fmean([run.boundaries for run in runs.values()] or [1])
    forked = list(runs)[: int(training.runs / 2 / forks)]
    if not (pairs := halving_pairs(live, forked, policy)):
        training.report(f"PAIR found no harmful boundary in {len(forked)} training tasks.")
        return training.parent
    cases = [[runs[found.task].text, as_case(found).model_dump_json()] for found in pairs]
    return best_rewrite(training, (Analyse, Revise), cases, [run.sample for run in selection])
