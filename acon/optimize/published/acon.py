"""ACON (arXiv 2510.00615): contrast whole runs, write five guidelines, keep the best on those same tasks."""

from acon.optimize.lab import Candidate, Lab
from acon.optimize.published.episodes import watch
from acon.optimize.published.prompts import Analyse, Rewrite, Trim
from acon.optimize.published.steps import CANDIDATES, analyse, best_rewrite, first_runs


def acon(lab: Lab) -> Candidate | None:
    """Its utility step or, to shorten, its compression step."""
    draws = first_runs(lab, lab.runs // 2)
    compressed = [run for run in watch(lab, lab.parent, draws) if run.boundaries]
    if lab.shorten:
        cases = {run.task: [run.text] for run in compressed if run.succeeded}
    else:
        failed = {run.task: run for run in compressed if not run.succeeded}
        full = watch(lab, None, [draw for draw in draws if draw[0] in failed])
        cases = {run.task: [run.text, failed[run.task].text] for run in full if run.succeeded}
    if not cases:
        lab.problems.append("No training task gave ACON a run to learn from.")
        return None
    feedback = analyse(lab, Trim if lab.shorten else Analyse, list(cases.values()))
    same_tasks = [(task, 0) for task in cases][: max(lab.runs // CANDIDATES, 1)]
    return best_rewrite(lab, Rewrite, feedback, same_tasks)
