"""ACE (arXiv 2510.04618): after each task, reflect on its run and add bullets, as the official code does."""

from collections.abc import Sequence

from acon.optimize.curator import NEW_SECTION
from acon.optimize.lab import Candidate, Lab
from acon.optimize.published.episodes import watch
from acon.optimize.published.prompts import Analyse, Extend, answer
from acon.optimize.published.rewrites import additions, as_text
from acon.optimize.published.steps import analyse, first_runs, lessons_of
from acon.playbook.entries import Content
from acon.playbook.versions import Feedback


def ace(lab: Lab) -> Candidate | None:
    """One epoch. The guard drops near-duplicates, as ACE's own code would."""
    grown = lab.start
    for draw in first_runs(lab, lab.runs):
        if feedback := analyse(lab, Analyse, [[run.text] for run in watch(lab, grown.playbook, [draw])]):
            grown = _curated(lab, grown, feedback)
    return grown


def _curated(lab: Lab, base: Candidate, feedback: Sequence[Feedback]) -> Candidate:
    inputs = {"playbook": as_text(base.playbook), "feedback": lessons_of(feedback)}
    answers = lab.ask(
        "curator", lambda sample: answer(Extend, lab.team.curator, sample, **inputs), [lab.attempt]
    )
    bullets = [" ".join(text.split()) for one in answers for text in one.bullets if text.strip()]
    contents = [Content(section=NEW_SECTION, text=text) for text in bullets]
    return lab.extend(base, additions(contents, feedback[0].lost), feedback)
