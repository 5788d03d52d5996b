"""One seed of one setting: every method learns, and all that they would ship is scored on fresh tasks."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from acon.evidence.trials import Trials, draws_of
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import PLAIN, STARTER, read_guideline
from acon.playbook.render import prompt_only
from benchmarks.peers.bench import Problem, open_bench
from benchmarks.peers.entrants import ENTRANTS, Step, enter
from benchmarks.peers.settings import Problems, Size

FULL, MASKING = "full context", "masking"
BASELINES = ("starter, with pins", "starter", "plain prompt", MASKING, FULL)


class Point(NamedTuple):
    tokens: int
    gate_tokens: int
    scores: list[float]
    """Of the test tasks that met no error."""
    peak: float


Curves = dict[str, list[Point]]


def contest(problems: Problems, size: Size, names: Sequence[str]) -> Curves:
    steps = {name: _steps(name, problems.learn, size) for name in names}
    masking = replace(problems.test, settings={**problems.test.settings, "compress": {"strategy": "mask"}})
    curves = _scored({name: steps[name] for name in names if name != MASKING}, problems.test, problems.scale)
    curves |= _scored({name: steps[name] for name in names if name == MASKING}, masking, problems.scale)
    return {name: curves[name] for name in names}


def _steps(name: str, problem: Problem, size: Size) -> list[Step]:
    if entrant := ENTRANTS.get(name):
        steps, pins = enter(entrant, problem, size.tokens, size.passes), entrant.pins
    else:
        steps, pins = [Step(0, read_guideline(PLAIN if name == "plain prompt" else STARTER))], "pins" in name
    return steps if pins else [step._replace(playbook=prompt_only(step.playbook)) for step in steps]


def _scored(steps: dict[str, list[Step]], test: Problem, scale: float) -> Curves:
    def shipped(name: str, step: Step) -> Playbook | None:
        return None if name == FULL else step.playbook

    def point(name: str, step: Step) -> Point:
        outcomes = list(filter(None, trials.outcomes(shipped(name, step), draws)))
        peak = fmean([outcome.peak_tokens for outcome in outcomes] or [0])
        return Point(step.tokens, step.gate_tokens, [outcome.score * scale for outcome in outcomes], peak)

    with open_bench(test) as bench:
        trials = Trials(bench.ladder().levels[-1], 1)
        draws = draws_of(trials.evidence.tasks, range(1))
        trials.run([shipped(name, step) for name in steps for step in steps[name]], draws, "")
    return {name: [point(name, step) for step in steps[name]] for name in steps}
