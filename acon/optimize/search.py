"""acon's own method: learn from pairs, race several sets of deltas, and see what the winner still loses."""

from collections.abc import Sequence
from typing import NamedTuple

from acon.evidence.pairs import Pair
from acon.optimize.examine import Findings, collected, examine
from acon.optimize.lab import Candidate, Lab
from acon.optimize.propose import propose_fixes, propose_savings
from acon.optimize.race import leanest, mixed_tasks, race
from acon.optimize.tidy import credited

ROUNDS = 6
MOST_TASKS = 24
WORKING_TASKS = 6
RUNS_PER_TASK = 1.5
"""What a round needs. A failure that it could not afford to try again would count against its edits."""
LOOKS_FOR_PAIRS = 4


class Draft(NamedTuple):
    candidate: Candidate
    found: Findings


def search(lab: Lab) -> Candidate | None:
    tasks = mixed_tasks(lab, lab.pairs)[: min(MOST_TASKS, lab.runs // 4)]
    if lab.shorten:
        return leanest(lab, propose_savings(lab), tasks)
    best = last = _starting_point(lab, tasks)
    for number in range(ROUNDS):
        due = _due(lab, tasks, last.found.pairs, number)
        if not last.found.pairs or (number and lab.runs_left < RUNS_PER_TASK * len(due)):
            break
        if not (field := propose_fixes(lab, last.candidate, last.found.pairs, f"{lab.attempt}/{number}")):
            break
        winner = race(lab, field, due)
        found = last.found.updated(examine(lab, winner.playbook, due))
        last = Draft(credited(winner, last.candidate, found.gains_over(last.found)), found)
        gain = sum(found.gains_over(best.found))
        # Where scores are exact, a later round that gains nothing would only lengthen the playbook.
        if gain > 0 or (gain == 0 and (lab.decider.is_noisy or not best.candidate.deltas)):
            best = last
            continue
        lab.problems.append("The best edits did no better on training tasks.")
        # Under noise it is mended instead: one bad edit among good ones shows in the pairs that it made.
        if not lab.decider.is_noisy:
            lab.rejected += winner.deltas[len(best.candidate.deltas) :]
            last = best
    return best.candidate


def _starting_point(lab: Lab, tasks: Sequence[str]) -> Draft:
    """Gains add up, so a version that was ahead but unproven is built on."""
    if lab.promising:
        return Draft(lab.promising, examine(lab, lab.promising.playbook, tasks))
    known = collected(lab, tasks)
    if not known.pairs:
        # Harm that is spread thinly over many runs confirms no single pair in `collect`.
        known = examine(lab, lab.parent, tasks, LOOKS_FOR_PAIRS)
    if not known.pairs:
        lab.problems.append(
            "There are no pairs to learn from: no training task keeps failing under compression. Run `acon "
            "collect` on more or longer tasks, lower context_budget, or try `acon optimize --shorten`."
        )
    return Draft(lab.start, known)


def _due(lab: Lab, tasks: Sequence[str], pairs: Sequence[Pair], number: int) -> list[str]:
    """The tasks with a pair, then those that worked. Where runs are noisy, these later take turns."""
    paired = {pair.task for pair in pairs}
    working = [task for task in tasks if task not in paired]
    if number and lab.decider.is_noisy:
        start = number * WORKING_TASKS % max(len(working), 1)
        working = [*working[start:], *working[:start]][:WORKING_TASKS]
    return [*(task for task in tasks if task in paired), *working]
