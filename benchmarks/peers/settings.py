"""The three settings. Each gives a problem to learn from, and a fresh one to be scored on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from acon.cli.demo import CONTEXT_BUDGET as COURIER_BUDGET
from acon.demo import courier
from acon.evidence.levels import Compressors
from acon.evidence.retention import case_of
from acon.evidence.split import is_heldout, shuffled
from acon.logs.read import read_logs
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request
from benchmarks.peers import world
from benchmarks.peers.bench import Problem, open_bench
from benchmarks.peers.simulated import SLIP, Simulated

LOG_HISTORY_TOKENS = 900
"""The room for history beside tau-bench's long system prompt."""


@dataclass(frozen=True)
class Size:
    seeds: int
    tasks: int
    test_tasks: int
    tokens: int
    """The budget of each method."""
    passes: int
    model: str
    api_base: str | None = None
    corpora: Path | None = None


class Problems(NamedTuple):
    learn: Problem
    test: Problem
    scale: float = 1
    """What test scores are multiplied by."""


class Setting(NamedTuple):
    measure: str
    size: Size
    problems: Callable[[Size, int], Problems]


def simulation(size: Size, seed: int) -> Problems:
    """Slips strike every guideline alike, so the test leaves them out and multiplies by their chance."""
    settings = _settings(size, world.CONTEXT_BUDGET)
    learn = Problem(
        settings, world.agent, world.make_tasks(seed, "job", size.tasks), backend=lambda: Simulated(seed)
    )
    fresh = world.make_tasks(seed, "test", size.test_tasks)
    return Problems(learn, replace(learn, tasks=fresh, backend=lambda: Simulated(seed, slip=0)), 1 - SLIP)


def live(size: Size, seed: int) -> Problems:
    tasks = {task["id"]: task for task in courier.make_tasks(seed, 4 * (size.tasks + size.test_tasks))}
    known, fresh = _divide(list(tasks), size)
    learn = Problem(_settings(size, COURIER_BUDGET), courier.agent, [tasks[task] for task in known])
    return Problems(learn, replace(learn, tasks=[tasks[task] for task in fresh]))


def logs(size: Size, seed: int) -> Problems:
    """Successful retail runs, one for each task, whose first boundary has a need. Each ends at its second."""
    assert size.corpora
    runs = [run for run in read_logs([size.corpora / "tau-bench" / "retail.json"]) if run.succeeded]
    settings = _settings(size, count_request(runs[0].messages[:1], runs[0].tools) + LOG_HISTORY_TOKENS)
    with open_bench(Problem(settings)) as bench:
        usable = {run.task: cut for run in runs if (cut := _first_boundary(run, bench.compressors))}
    known, fresh = _divide(shuffled(list(usable))[seed:], size)
    learn = Problem(settings, logs=[usable[task] for task in known])
    return Problems(learn, replace(learn, logs=[usable[task] for task in fresh]))


def _first_boundary(run: Trajectory, compressors: Compressors) -> Trajectory | None:
    case = case_of(run, compressors)
    end = case.boundaries[1].at if len(case.boundaries) > 1 else None
    return run.model_copy(update={"messages": run.messages[:end]}) if case.needs and case.needs[0] else None


def _divide(tasks: list[str], size: Size) -> tuple[list[str], list[str]]:
    """With so few tasks, chance must not leave either side of the split empty."""
    sides = ([task for task in tasks if is_heldout(task) == side] for side in (False, True))
    known = [task for side in sides for task in side[: size.tasks // 2]]
    return known, [task for task in tasks if task not in known][: size.test_tasks]


def _settings(size: Size, context_budget: int) -> dict[str, Any]:
    # A real model has one run a task in the gate, for want of time. A simulated one is held only by tokens.
    runs = 1200 if size.model == "simulated" else 4 * size.tasks
    reach = {"api_base": size.api_base} if size.api_base else {}
    return {"model": size.model, **reach, "context_budget": context_budget, "optimize": {"runs": runs}}


SETTINGS = {
    "simulation": Setting("Success", Size(40, 40, 30, 2_500_000, 3, "simulated"), simulation),
    "live": Setting("Success", Size(1, 16, 10, 60_000, 1, "local/HuggingFaceTB/SmolLM2-360M-Instruct"), live),
    "logs": Setting(
        "Needs retained", Size(1, 12, 10, 40_000, 1, "local/HuggingFaceTB/SmolLM2-135M-Instruct"), logs
    ),
}
