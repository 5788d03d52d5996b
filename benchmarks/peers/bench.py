"""A fresh workspace for one method, with an account of every token that it spends."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from acon.evidence.from_agent import collect_live
from acon.evidence.from_logs import collect_logs
from acon.evidence.ladder import Ladder, build_ladder
from acon.evidence.levels import Compressors
from acon.evidence.live import Live
from acon.evidence.pairs import save_pairs
from acon.models.journal import Journal
from acon.models.meter import LimitReachedError, Limits, Meter
from acon.models.model import Model
from acon.models.reply import Backend, Reply, Request
from acon.optimize.run import Optimizer
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.rollout.agents import Agent, Task
from acon.rollout.runner import Runner
from acon.trajectory.records import Trajectory
from acon.workspace.config import ROLES
from acon.workspace.folder import Folder
from acon.workspace.models import Models


@dataclass(frozen=True)
class Problem:
    """An agent and its tasks, or logs."""

    settings: dict[str, Any]
    """As in acon.toml."""
    agent: Agent | None = None
    tasks: Sequence[Task] = ()
    logs: Sequence[Trajectory] = ()
    backend: Callable[[], Backend | None] = lambda: None
    journal: Path | str = ":memory:"
    before_call: Callable[[], None] = lambda: None


class Ledger(Journal):
    """Charges each distinct call once, also where another method or an earlier run already paid for it."""

    def __init__(self, problem: Problem, budget: float) -> None:
        super().__init__(problem.journal)
        self.budget = budget
        self.tokens = 0
        self._before_call = problem.before_call
        self._charged: set[str] = set()

    def get(self, key: str) -> Reply | None:
        reply = super().get(key)
        if key not in self._charged:
            # Stopping here and not in a meter makes a resumed run stop at the very same call.
            if self.tokens >= self.budget:
                raise LimitReachedError("the budget was spent")
            if reply:
                self._charge(key, reply)
            else:
                self._before_call()
        return reply

    def put(self, key: str, reply: Reply) -> None:
        super().put(key, reply)
        self._charge(key, reply)

    def _charge(self, key: str, reply: Reply) -> None:
        self._charged.add(key)
        self.tokens += reply.tokens


class Direct(Model):
    """A scripted backend cannot hang, so it is spared the thread that would time it."""

    def _send(self, request: Request) -> Reply:
        return self._backend(request) if self._backend else super()._send(request)


class Bench:
    """The steps of `acon collect` and `acon optimize`, in this process."""

    def __init__(self, problem: Problem, folder: Path, budget: float, prompt_only: bool) -> None:
        self.problem = problem
        # One call at a time, so that a seed always gives the same result.
        self.workspace = Folder.create(
            folder, {"concurrency": 1, **problem.settings}, read_guideline(STARTER)
        )
        self.workspace.trajectories.put(problem.logs)
        self.ledger = Ledger(problem, budget)
        config, meter, backend = self.workspace.config, Meter(), problem.backend()
        models = (
            Direct(config.model_for(r), journal=self.ledger, meter=meter, backend=backend) for r in ROLES
        )
        self.team = Models(**dict(zip(ROLES, models, strict=True)), meter=meter)
        self.compressors = Compressors(
            self.team.compressor, config.context_budget, config.compress, prompt_only
        )

    def live(self) -> Live | None:
        if self.problem.agent is None:
            return None
        runner = Runner(self.problem.agent, self.team.agent, self.workspace.config.rollout, 1)
        return Live(runner, self.problem.tasks, self.compressors, self.workspace.trajectories)

    def ladder(self) -> Ladder:
        return build_ladder(self.workspace, self.team, self.compressors, self.live())

    def collect(self) -> None:
        live = self.live()
        found = (
            collect_live(live, self.workspace) if live else collect_logs((), self.workspace, self.compressors)
        )
        save_pairs(self.workspace, found.pairs, found.trajectories)

    def optimizer(self, *, planned: bool = True) -> Optimizer:
        """If `planned`, it plans to stay within what is left of the budget, as with `--max-tokens`."""
        left = self.ledger.budget - self.ledger.tokens if planned else math.inf
        return Optimizer(self.workspace, replace(self.team, meter=Meter(Limits(tokens=left))), self.ladder())


@contextmanager
def open_bench(problem: Problem, budget: float = math.inf, *, prompt_only: bool = False) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(problem, Path(folder), budget, prompt_only)
