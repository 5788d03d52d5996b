"""Each method, as the guidelines that it would ship and the tokens that it had spent on reaching each."""

from functools import partial
from pkgutil import resolve_name

from acon import AconError
from acon.optimize.methods import METHODS
from acon.optimize.run import Optimization, Options
from benchmarks.peers.bench import Step
from benchmarks.peers.with_gepa import gepa_steps

OURS = "ours"


def ours(bench):
    """The product as it is: nothing ships unless the gate passes it."""
    gate_began = []

    def note_gate(_, deltas):
        gate_began.append(bench.ledger.tokens)
        return deltas

    bench.collect(evidence="facts")
    bench.optimize(review=note_gate)
    spent = bench.ledger.tokens
    yield Step(spent, bench.versions.get().playbook, spent - gate_began[0] if gate_began else 0)


def published(method, bench):
    """As published, with no gate to pay for or to pass."""
    with bench.evaluator() as evaluator:
        candidate = resolve_name(METHODS[method])(Optimization(evaluator, Options(method)).training)
    yield Step(bench.ledger.tokens, candidate.policy.playbook)


ENTRANTS = {
    OURS: ours,
    "ACON": partial(published, "acon"),
    "ACE": partial(published, "ace"),
    "GEPA": gepa_steps,
}


def enter(name, bench):
    """From the starter to where the method stopped, or the budget did."""
    steps = [Step(0, bench.versions.get().playbook)]
    try:
        for step in ENTRANTS[name](bench):
            steps.append(step)
    except AconError:
        if bench.ledger.tokens < bench.ledger.budget:
            raise
    return steps
