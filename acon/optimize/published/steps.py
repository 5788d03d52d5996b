"""The steps that the published methods share."""

from collections.abc import Sequence
from typing import Any

from acon.evidence.pairs import Pair, Side
from acon.evidence.trials import Draw
from acon.optimize.lab import Candidate, Lab
from acon.optimize.programs import numbered
from acon.optimize.published.prompts import answer, fitted
from acon.optimize.published.rewrites import as_text, rewritten
from acon.optimize.race import ranked
from acon.playbook.versions import Feedback

CANDIDATES = 5


def first_runs(lab: Lab, most: int) -> list[Draw]:
    """Sample 0 is the one that `collect` ran, so the journal may already hold it."""
    return [(task, 0) for task in lab.decider.training[:most]]


def show(lab: Lab, texts: Sequence[str]) -> None:
    """Tells the guard of runs that a model is about to read."""
    side = Side(context="\n".join(texts))
    pair = Pair(
        id="", task="", evidence="live", cause="failed", at=0, goal="", full=side, compressed=Side(context="")
    )
    lab.guard_against([pair])


def analyse(lab: Lab, signature: Any, cases: Sequence[Sequence[str]]) -> list[Feedback]:
    """One call for each case, which is one run or two."""
    show(lab, [text for case in cases for text in case])
    model = lab.team.reflector
    answers = lab.ask(
        "reflector", lambda case: answer(signature, model, lab.attempt, runs=fitted(case, model)), cases
    )
    feedback = [
        Feedback(pairs=(), lost=one.analysis, lesson=lesson)
        for one in answers
        for lesson in one.lessons
        if lesson
    ]
    if not feedback:
        lab.problems.append("The reflector drew no lesson from the runs.")
    return feedback


def lessons_of(feedback: Sequence[Feedback]) -> str:
    return numbered([item.lesson for item in feedback])


def best_rewrite(
    lab: Lab, signature: Any, feedback: Sequence[Feedback], draws: Sequence[Draw]
) -> Candidate | None:
    """Five whole guidelines, each run on every draw. The parent is not among them."""
    inputs = {"playbook": as_text(lab.parent), "feedback": lessons_of(feedback)}
    proposals = lab.ask(
        "curator",
        lambda n: rewritten(
            lab.parent, answer(signature, lab.team.curator, f"{lab.attempt}/{n}", **inputs).guideline
        ),
        range(CANDIDATES if feedback else 0),
    )
    field = lab.changed(lab.extend(lab.start, deltas, feedback) for deltas in proposals)
    lab.decider.run([candidate.playbook for candidate in field], draws, "Trying candidates on training tasks")
    return ranked(field, lab.decider, draws)[0] if field else None
