"""acon's own method: learn from pairs, race several sets of deltas, and see what the winner still loses."""

from collections.abc import Sequence

from acon.evidence.pairs import Pair
from acon.optimize.examine import Findings, collected, examine
from acon.optimize.lab import Candidate, Lab
from acon.optimize.propose import propose_fixes, propose_savings
from acon.optimize.race import leanest, mixed_tasks, race
from acon.optimize.tidy import credited

ROUNDS = 4
MOST_TASKS = 24
RUNS_PER_TASK = 1.5
"""What a round needs. A failure that it could not afford to try again would count against its edits."""
LOOKS_FOR_PAIRS = 4


def search(lab: Lab) -> Candidate | None:
    tasks = mixed_tasks(lab, lab.pairs)[: min(MOST_TASKS, lab.runs // 4)]
    if lab.shorten:
        return leanest(lab, propose_savings(lab), tasks)
    best, known = _starting_point(lab, tasks)
    for number in range(ROUNDS):
        if not known.pairs or (number and lab.runs_left < RUNS_PER_TASK * len(tasks)):
            break
        if not (field := propose_fixes(lab, best, known.pairs, f"{lab.attempt}/{number}")):
            break
        winner = race(lab, field, _paired_first(tasks, known.pairs))
        found = examine(lab, winner.playbook, tasks)
        gain = sum(gains := found.gains_over(known))
        # Where scores are exact, a later round that gains nothing would only lengthen the playbook.
        if gain > 0 or (gain == 0 and (lab.decider.is_noisy or not best.deltas)):
            best, known = credited(winner, best, gains), found
        else:
            lab.rejected += winner.deltas[len(best.deltas) :]
            lab.problems.append("The best edits did no better on training tasks.")
    return best


def _starting_point(lab: Lab, tasks: Sequence[str]) -> tuple[Candidate, Findings]:
    """Gains add up, so a version that was ahead but unproven is built on."""
    if lab.promising:
        return lab.promising, examine(lab, lab.promising.playbook, tasks)
    known = collected(lab, tasks)
    if not known.pairs:
        # Harm that is spread thinly over many runs confirms no single pair in `collect`.
        known = examine(lab, lab.parent, tasks, LOOKS_FOR_PAIRS)
    if not known.pairs:
        lab.problems.append(
            "There are no pairs to learn from: no training task keeps failing under compression. Run `acon "
            "collect` on more or longer tasks, lower context_budget, or try `acon optimize --shorten`."
        )
    return lab.start, known


def _paired_first(tasks: Sequence[str], pairs: Sequence[Pair]) -> list[str]:
    paired = {pair.task for pair in pairs}
    return sorted(tasks, key=lambda task: task not in paired)
