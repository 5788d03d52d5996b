"""From pairs, or from waste, to a field of candidates."""

from collections.abc import Sequence

from acon.evidence.pairs import Pair
from acon.optimize.curator import curate
from acon.optimize.lab import Candidate, Lab
from acon.optimize.offers import Offer, offer_pins, offer_projections
from acon.optimize.reflector import PAIRS_SHOWN, by_cause, reflect, reflect_on_waste
from acon.optimize.tidy import tidy
from acon.playbook.versions import Feedback

CURATOR_DRAWS = 2
MOST_OF_A_CAUSE = 3
"""Pairs that point at no field may share a cause and hold different lessons, so several are read."""


def propose_fixes(lab: Lab, base: Candidate, pairs: Sequence[Pair], sample: str) -> list[Candidate]:
    groups = [part for group in by_cause(pairs) for part in _parts(group)]
    feedback = lab.ask("reflector", lambda group: reflect(group, lab.team.reflector, sample), groups)
    return _curated(lab, base, feedback, offer_pins(base.playbook, lab.cases, pairs), sample)


def propose_savings(lab: Lab) -> list[Candidate]:
    compressor, model = lab.compressors(lab.parent), lab.team.reflector
    feedback = lab.ask(
        "reflector", lambda cases: reflect_on_waste(cases, compressor, model, lab.attempt), [lab.cases]
    )
    return _curated(lab, lab.start, feedback, offer_projections(lab.parent, lab.cases), lab.attempt)


def _parts(group: list[Pair]) -> list[list[Pair]]:
    count = 1 if group[0].lost else min(-(-len(group) // PAIRS_SHOWN), MOST_OF_A_CAUSE)
    return [group[start::count] for start in range(count)]


def _curated(
    lab: Lab, base: Candidate, feedback: Sequence[Feedback], offers: Sequence[Offer], sample: str
) -> list[Candidate]:
    """Each proposal whole, then the part that code applies, which is exact and costs no new summary."""
    if not (feedback := [item for item in feedback if item.lesson]):
        lab.problems.append("The reflector drew no lesson from the pairs.")
        return []
    tidied = lab.extend(base, tidy(base.playbook, lab.guard.max_tokens), ())
    proposals = lab.ask(
        "curator",
        lambda n: curate(tidied.playbook, feedback, offers, lab.rejected, lab.team.curator, f"{sample}/{n}"),
        range(CURATOR_DRAWS),
    )
    by_code = [[d for d in deltas if d.content and d.content.kind != "guideline"] for deltas in proposals]
    edited = (lab.extend(tidied, deltas, feedback) for deltas in [*proposals, *by_code])
    if not (field := lab.changed(candidate for candidate in edited if candidate is not tidied)):
        lab.problems.append("The curator proposed no edit that could be applied.")
    return field
