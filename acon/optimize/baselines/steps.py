"""The steps that the published methods share."""

from collections.abc import Sequence
from typing import Any

from acon.evidence.evaluator import TaskSample
from acon.optimize.baselines.prompts import answer, fitted
from acon.optimize.baselines.rewrites import as_text, rewritten
from acon.optimize.programs import numbered
from acon.optimize.select import LABEL, ranked
from acon.optimize.training import Candidate, Training, distinct
from acon.optimize.validate import Seen
from acon.playbook.versions import Feedback

CANDIDATES = 5


def analyse(training: Training, signature: Any, cases: Sequence[Sequence[str]]) -> list[Feedback]:
    """Ask the reflector about each case, which is one run or two."""
    model, sample = training.session.models.reflector, str(training.attempt)
    answers = training.ask(
        "reflector", lambda case: answer(signature, model, sample, runs=fitted(case, model)), cases
    )
    feedback = [
        Feedback(pairs=(), lost=one.analysis, lesson=text) for one in answers for text in one.lessons if text
    ]
    if not feedback:
        training.report("The reflector drew no lesson from the runs.")
    return feedback


def lessons_of(feedback: Sequence[Feedback]) -> str:
    """List the lessons for a prompt."""
    return numbered([item.lesson for item in feedback])


def best_rewrite(
    training: Training,
    signatures: tuple[Any, Any],
    cases: Sequence[Sequence[str]],
    samples: Sequence[TaskSample],
) -> Candidate:
    """Analyse the cases, write five whole guidelines, and keep the best on the samples, even if it is worse.

    `signatures` are those of the analysis and of the rewrite.
    """
    parent, model = training.parent, training.session.models.curator
    playbook, feedback = parent.policy.playbook, analyse(training, signatures[0], cases)
    inputs = {"playbook": as_text(playbook), "feedback": lessons_of(feedback)}
    proposals = training.ask(
        "curator",
        lambda n: rewritten(
            playbook, answer(signatures[1], model, f"{training.attempt}/{n}", **inputs).guideline
        ),
        range(CANDIDATES if feedback else 0),
    )
    seen = Seen(runs=[run for case in cases for run in case])
    candidates = distinct((training.extend(parent, deltas, feedback, seen) for deltas in proposals), parent)
    training.scores.run([candidate.policy for candidate in candidates], samples, LABEL)
    return ranked(training, candidates, samples)[0] if candidates else parent
