"""Dynamic Cheatsheet: after each task, one call writes the whole sheet anew."""

from acon.optimize.baselines.prompts import Update, answer, fitted
from acon.optimize.baselines.rewrites import as_text, rewritten
from acon.optimize.baselines.runs import episodes, first_samples
from acon.optimize.training import Candidate, Training
from acon.optimize.validate import Seen
from acon.playbook.deltas import Delta


def cheatsheet(training: Training) -> Candidate:
    """Rewrite the guideline after each training sample."""
    sheet, model = training.parent, training.session.models.curator

    def update(run: str) -> list[Delta]:
        playbook = sheet.policy.playbook
        inputs = {"playbook": as_text(playbook), "runs": fitted([run], model)}
        return rewritten(playbook, answer(Update, model, str(training.attempt), **inputs).guideline)

    for sample in first_samples(training, training.runs):
        runs = [run.text for run in episodes(training, sheet.policy, [sample])]
        for deltas in training.ask("curator", update, runs):
            sheet = training.extend(sheet, deltas, (), Seen(runs=runs))
    return sheet
