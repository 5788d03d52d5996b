"""ACON (arXiv 2510.00615): contrast whole runs, write five guidelines, keep the best on those same tasks."""

from typing import Any

from acon.evidence.evaluator import Baseline, TaskSample
from acon.optimize.baselines.prompts import Analyse, Rewrite, Trim
from acon.optimize.baselines.runs import Episode, episodes, first_samples
from acon.optimize.baselines.steps import CANDIDATES, best_rewrite
from acon.optimize.training import Candidate, Training


def acon(training: Training) -> Candidate:
    """Run the utility step, on tasks that pass with full context and fail compressed."""
    failed = {run.sample: run for run in _compressed_runs(training) if not run.succeeded}
    full = episodes(training, Baseline.FULL_CONTEXT, list(failed))
    return _rewrite(
        training, Analyse, {r.sample: [r.text, failed[r.sample].text] for r in full if r.succeeded}
    )


def acon_shorten(training: Training) -> Candidate:
    """Run the compression step, on tasks that pass compressed."""
    return _rewrite(
        training, Trim, {run.sample: [run.text] for run in _compressed_runs(training) if run.succeeded}
    )


def _compressed_runs(training: Training) -> list[Episode]:
    runs = episodes(training, training.parent.policy, first_samples(training, training.runs // 2))
    return [run for run in runs if run.boundaries]


def _rewrite(training: Training, analysis: Any, cases: dict[TaskSample, list[str]]) -> Candidate:
    if not cases:
        training.report("No training task gave ACON a run to learn from.")
        return training.parent
    samples = list(cases)[: max(training.runs // CANDIDATES, 1)]
    return best_rewrite(training, (analysis, Rewrite), list(cases.values()), samples)
