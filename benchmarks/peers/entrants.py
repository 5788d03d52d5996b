"""Each method, as the guidelines that it would ship and the tokens it had spent on reaching each."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from acon.models.meter import LimitReachedError
from acon.optimize.methods import load_method
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from benchmarks.peers.bench import Bench, Problem, open_bench
from benchmarks.peers.with_gepa import gepa_steps


class Step(NamedTuple):
    tokens: int
    playbook: Playbook
    gate_tokens: int = 0
    """How many of the tokens went on the gate."""


def ours(bench: Bench, passes: int) -> Iterator[Step]:
    """The product as it is: nothing ships unless the gate passes it."""
    gate_tokens, gate_began = 0, []

    def note_gate(_: Playbook, deltas: tuple[Delta, ...]) -> tuple[Delta, ...]:
        gate_began.append(bench.ledger.tokens)
        return deltas

    for _ in range(passes):
        bench.collect()
        bench.optimizer().run("delta", review=note_gate)
        gate_tokens += bench.ledger.tokens - gate_began.pop() if gate_began else 0
        yield Step(bench.ledger.tokens, bench.workspace.versions.get().playbook, gate_tokens)


def published(method: str, bench: Bench, passes: int) -> Iterator[Step]:
    """As published, with no gate to pay for or to pass: each pass starts from what the last one chose."""
    versions = bench.workspace.versions
    for _ in range(passes):
        if candidate := load_method(method)(bench.optimizer(planned=False).lab()):
            versions.promote(versions.add(candidate.playbook, method, parent=versions.current_name()))
        yield Step(bench.ledger.tokens, versions.get().playbook)


def gepa(bench: Bench, _: int) -> Iterator[Step]:
    return (Step(*step) for step in gepa_steps(bench))


class Entrant(NamedTuple):
    steps: Callable[[Bench, int], Iterator[Step]]
    pins: bool = False
    """Without pins only a prompt ships, and any pin or projection is spelled out in it as a sentence."""
    needs_agent: bool = False


OURS, OURS_WITH_PINS = "ours, guidelines alone", "ours, with pins"
ENTRANTS = {
    OURS_WITH_PINS: Entrant(ours, pins=True),
    OURS: Entrant(ours),
    "ACON": Entrant(partial(published, "acon")),
    "ACE": Entrant(partial(published, "ace")),
    "PAIR": Entrant(partial(published, "pair"), needs_agent=True),
    "Cheatsheet": Entrant(partial(published, "cheatsheet")),
    "GEPA": Entrant(gepa),
}


def enter(entrant: Entrant, problem: Problem, budget: int, passes: int) -> list[Step]:
    """From the starter to where the method stopped, or the budget did."""
    with open_bench(problem, budget, prompt_only=not entrant.pins) as bench:
        steps = [Step(0, bench.workspace.versions.get().playbook)]
        with suppress(LimitReachedError):
            for step in entrant.steps(bench, passes):
                steps.append(step)
        return [*steps, steps[-1]._replace(tokens=bench.ledger.tokens)]
