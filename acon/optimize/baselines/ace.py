"""ACE (arXiv 2510.04618): after each task, reflect on its run and add bullets, as the official code does."""

from collections.abc import Sequence

from acon.optimize.baselines.prompts import Analyse, Extend, answer
from acon.optimize.baselines.rewrites import additions, as_text
from acon.optimize.baselines.runs import episodes, first_samples
from acon.optimize.baselines.steps import analyse, lessons_of
from acon.optimize.curator import NEW_SECTION
from acon.optimize.training import Candidate, Training
from acon.optimize.validate import Seen
from acon.playbook.entries import Content
from acon.playbook.versions import Feedback


def ace(training: Training) -> Candidate:
    """Run one epoch. Validation drops near-duplicates, as ACE's own code would."""
    grown = training.parent
    for sample in first_samples(training, training.runs):
        runs = [run.text for run in episodes(training, grown.policy, [sample])]
        if runs and (feedback := analyse(training, Analyse, [runs])):
            grown = _curated(training, grown, feedback, Seen(runs=runs))
    return grown


def _curated(training: Training, base: Candidate, feedback: Sequence[Feedback], seen: Seen) -> Candidate:
    inputs = {"playbook": as_text(base.policy.playbook), "feedback": lessons_of(feedback)}
    model = training.session.models.curator
    answers = training.ask(
        "curator", lambda name: answer(Extend, model, name, **inputs), [str(training.attempt)]
    )
    bullets = [" ".join(text.split()) for one in answers for text in one.bullets if text.strip()]
    contents = [Content(section=NEW_SECTION, text=text) for text in bullets]
    return training.extend(base, additions(contents, feedback[0].lost), feedback, seen)
