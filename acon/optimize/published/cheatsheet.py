"""Dynamic Cheatsheet: after each task, one call writes the whole sheet anew."""

from acon.optimize.lab import Candidate, Lab
from acon.optimize.published.episodes import Episode, watch
from acon.optimize.published.prompts import Update, answer, fitted
from acon.optimize.published.rewrites import as_text, rewritten
from acon.optimize.published.steps import first_runs, show
from acon.playbook.deltas import Delta


def cheatsheet(lab: Lab) -> Candidate | None:
    sheet, model = lab.start, lab.team.curator

    def update(run: Episode) -> list[Delta]:
        inputs = {"playbook": as_text(sheet.playbook), "runs": fitted([run.text], model)}
        return rewritten(sheet.playbook, answer(Update, model, lab.attempt, **inputs).guideline)

    for draw in first_runs(lab, lab.runs):
        runs = watch(lab, sheet.playbook, [draw])
        show(lab, [run.text for run in runs])
        for deltas in lab.ask("curator", update, runs):
            sheet = lab.extend(sheet, deltas, ())
    return sheet
