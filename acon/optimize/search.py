"""acon's own method: reflect on groups of pairs, propose several sets of deltas, and race them."""

from collections.abc import Iterator, Sequence

from acon.optimize.curator import curate
from acon.optimize.lab import Candidate, Lab
from acon.optimize.offers import Offer, offer_pins, offer_projections
from acon.optimize.race import race
from acon.optimize.reflector import by_cause, reflect, reflect_on_waste
from acon.optimize.tidy import tidy
from acon.playbook.deltas import Delta
from acon.playbook.versions import Feedback

CURATOR_DRAWS = 2
MAX_CANDIDATES = 4


def search(lab: Lab) -> Candidate | None:
    feedback, offers = _study_waste(lab) if lab.shorten else _study_pairs(lab)
    if not (feedback := [item for item in feedback if item.lesson]):
        lab.problems.append("The reflector drew no lesson from the pairs.")
        return None
    proposals = lab.ask(
        "curator",
        lambda draw: curate(
            lab.parent, feedback, offers, lab.rejected, lab.team.curator, f"{lab.attempt}/{draw}"
        ),
        range(CURATOR_DRAWS),
    )
    if not (candidates := [*lab.promising, *_candidates(lab, proposals, feedback)]):
        lab.problems.append("The curator proposed no edit that could be applied.")
        return None
    distinct = {candidate.playbook.hash: candidate for candidate in candidates}
    return race(lab, list(distinct.values())[:MAX_CANDIDATES])


def _study_pairs(lab: Lab) -> tuple[list[Feedback], list[Offer]]:
    groups = by_cause(lab.pairs)
    feedback = lab.ask("reflector", lambda group: reflect(group, lab.team.reflector, lab.attempt), groups)
    return feedback, offer_pins(lab.parent, lab.cases, lab.pairs)


def _study_waste(lab: Lab) -> tuple[list[Feedback], list[Offer]]:
    compressor, model = lab.compressors(lab.parent), lab.team.reflector
    feedback = lab.ask(
        "reflector", lambda cases: reflect_on_waste(cases, compressor, model, lab.attempt), [lab.cases]
    )
    return feedback, offer_projections(lab.parent, lab.cases)


def _candidates(
    lab: Lab, proposals: Sequence[list[Delta]], feedback: Sequence[Feedback]
) -> Iterator[Candidate]:
    """Each proposal whole, then the part that code applies, which is exact and costs no new summary."""
    by_code = [[d for d in deltas if d.content and d.content.kind != "guideline"] for deltas in proposals]
    for deltas in filter(None, [*proposals, *by_code]):
        if lab.candidate(deltas, feedback) and (
            tidied := lab.candidate([*tidy(lab.parent), *deltas], feedback)
        ):
            yield tidied
