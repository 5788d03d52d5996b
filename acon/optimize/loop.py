"""The optimization loop: learn from pairs on training tasks, then test the result on held-out tasks.

The thing that is tuned is a playbook: the guidelines by which a summarizer writes the note that replaces an
agent's earlier steps. The parent is the current playbook, and a candidate is the parent with some deltas,
which add, change or remove entries. The reflector and the curator are models.
"""

from collections.abc import Callable

from acon.optimize.curator import curate
from acon.optimize.gate import Decision
from acon.optimize.reflector import reflect, reflect_on_waste
from acon.optimize.select import drop_idle_deltas, select_best, select_shortest
from acon.optimize.training import Candidate, Training

Method = Callable[[Training], Candidate]
"""A way to propose a candidate. It sees training tasks only."""


def optimize(training: Training, method: Method, gate: Callable[[Candidate], Decision]) -> Decision:
    """Propose a candidate on training tasks, and let the gate decide on held-out tasks whether it ships."""
    return gate(method(training))


def search(training: Training) -> Candidate:
    """Improve the parent in rounds of small edits. The parent itself comes back if none helps."""
    best, pairs = training.parent, training.stored_pairs
    rejected = list(training.rejected)
    for round_number in range(training.settings.rounds):
        # A pair is a full-context side that went well beside a compressed side that did not.
        pairs = pairs or training.find_pairs(best)
        if not pairs:
            break
        # The reflector says what the notes lost, and draws lessons from it.
        feedback = reflect(training, pairs, round_number)
        # The curator turns the lessons into sets of deltas, which code validates and applies.
        candidates = curate(training, best, feedback, pairs, rejected, round_number)
        # Each candidate is scored on training samples. The best one stays only if it beats `best`.
        winner = select_best(training, best, candidates)
        if winner is best:
            rejected += [delta for one in candidates for delta in one.deltas if delta not in best.deltas]
        else:
            best, pairs = winner, []
    # A delta is idle if the score is as good without it.
    return drop_idle_deltas(training, best)


def shorten(training: Training) -> Candidate:
    """Look for edits that make whole runs shorter without lowering the score, in one round."""
    feedback = reflect_on_waste(training)
    parent, rejected = training.parent, training.rejected
    candidates = curate(training, parent, feedback, pairs=[], rejected=rejected, round_number=0)
    return select_shortest(training, candidates)
