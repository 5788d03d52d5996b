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
MOST_READINGS = 4
RUNS_PER_READING = 30


def propose_fixes(lab: Lab, base: Candidate, pairs: Sequence[Pair], sample: str) -> list[Candidate]:
    readings = [reading for group in by_cause(pairs) for reading in enumerate(_readings(lab, group))]
    feedback = lab.ask(
        "reflector", lambda one: reflect(one[1], lab.team.reflector, f"{sample}/{one[0]}"), readings
    )
    offers = offer_pins(base.playbook, lab.cases, pairs)
    return _curated(lab, base, feedback, offers, sample, code_alone=all(pair.lost for pair in pairs))


def propose_savings(lab: Lab) -> list[Candidate]:
    compressor, model = lab.compressors(lab.parent), lab.team.reflector
    feedback = lab.ask(
        "reflector", lambda cases: reflect_on_waste(cases, compressor, model, lab.attempt), [lab.cases]
    )
    return _curated(
        lab, lab.start, feedback, offer_projections(lab.parent, lab.cases), lab.attempt, code_alone=True
    )


def _readings(lab: Lab, group: list[Pair]) -> list[list[Pair]]:
    """Where runs are noisy, a second opinion on a lesson costs far less than trying it out."""
    count = min(max(lab.runs // RUNS_PER_READING, 1), MOST_READINGS) if lab.decider.is_noisy else 1
    # Pairs that point at no field may share a cause and hold different lessons.
    count *= 1 if group[0].lost or len(group) <= PAIRS_SHOWN else 2
    starts = (number * PAIRS_SHOWN % len(group) for number in range(count))
    return [[*group[start:], *group[:start]] for start in starts]


def _curated(
    lab: Lab,
    base: Candidate,
    feedback: Sequence[Feedback],
    offers: Sequence[Offer],
    sample: str,
    *,
    code_alone: bool,
) -> list[Candidate]:
    """Each proposal whole and, with `code_alone`, the part that code applies, which costs no new summary."""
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
    edited = (
        lab.extend(tidied, deltas, feedback) for deltas in [*proposals, *(by_code if code_alone else ())]
    )
    if not (field := lab.changed(candidate for candidate in edited if candidate is not tidied)):
        lab.problems.append("The curator proposed no edit that could be applied.")
    return field
