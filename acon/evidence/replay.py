"""Replay: does the agent's model still take the recorded next actions?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from acon.compress.boundaries import boundaries
from acon.evidence.judge import mistake
from acon.evidence.levels import Compressors, Outcome, Sample, Spend
from acon.evidence.pairs import Cause
from acon.evidence.retention import MAX_TASKS, Case, Check, case_of, check, request_sizes
from acon.evidence.schemas import Toolbox
from acon.evidence.split import shuffled
from acon.models.reply import BadReplyError, ModelError
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level
from acon.trajectory.messages import Message
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message
from acon.workspace.models import Models

MAX_STEPS = 3
MAX_BUDGETS = 6
"""No step is replayed whose full context is more than this many context budgets."""
TRIES_TO_REPRODUCE = 2
RUNS_FOR_ESTIMATE = 20
LOCAL_REPLY_TOKENS = 400
SENT = ("role", "content", "tool_calls", "tool_call_id")


class Probe(NamedTuple):
    boundary: int
    position: int


class Attempt(NamedTuple):
    reply: Message
    mistake: Cause | None


@dataclass(frozen=True)
class Probed(Case):
    """A case with the steps that matter: those that use a need, then those that follow a boundary."""

    probes: list[Probe]

    @property
    def depth(self) -> int:
        return max(probe.boundary for probe in self.probes) + 1

    def context(self, probe: Probe, checks: Sequence[Check]) -> list[Message]:
        found = checks[probe.boundary]
        return [*found.result.messages, *self.trajectory.messages[found.boundary.at : probe.position]]


class Replay:
    level: Level = "replay"

    def __init__(self, recorded: Iterable[Trajectory], compressors: Compressors, team: Models) -> None:
        self.compressors = compressors
        self._team = team
        self._toolbox = Toolbox()
        self.runs: dict[str, Trajectory] = {}
        for run in recorded:
            self._toolbox.learn(run)
            self._consider(run)
        self.tasks = shuffled(list(self.runs))[:MAX_TASKS]
        self.case = cache(self._probed)

    def attempt(self, run: Trajectory, position: int, context: Sequence[Message], sample: str) -> Attempt:
        """The model's step from `context`, against `run.messages[position]`. Raises ModelError."""
        agent = self._team.agent
        reply = agent.complete(
            [{key: message[key] for key in SENT if key in message} for message in context],
            sample=f"replay {sample}",
            tools=self._toolbox.for_run(run) or None,
            max_tokens=LOCAL_REPLY_TOKENS if agent.settings.is_local else None,
        )
        if reply.finish == "length":
            raise BadReplyError("the reply was cut off at its token limit")
        history = run.messages[:position]
        return Attempt(
            reply.message, mistake(run.messages[position], reply.message, history, self._team.reflector)
        )

    def reach(self, run: Trajectory) -> int:
        """How many of a run's steps are near enough to its start to be replayed with full context."""
        limit = MAX_BUDGETS * self.compressors.context_budget
        return sum(size <= limit for size in accumulate(map(count_message, run.messages)))

    def measure(self, playbook: Playbook | None, task: str, sample: Sample) -> Outcome | None:
        """Of the steps that the full context reproduces, the share kept. With no such step, no outcome."""
        case = self.case(task)
        run = case.trajectory
        try:
            if not (probes := [probe for probe in case.probes if self._is_reproduced(run, probe.position)]):
                return None
            checks = list(check(case, self.compressors(playbook))) if playbook else []
            if not all(found.result.ok for found in checks):
                return None
            contexts = (case.context(p, checks) if playbook else run.messages[: p.position] for p in probes)
            attempts = [
                self.attempt(run, probe.position, context, str(sample))
                for probe, context in zip(probes, contexts, strict=True)
            ]
        except ModelError:
            return None
        sizes = request_sizes(case, checks)
        summaries = sum(reply.tokens for found in checks for reply in found.result.replies)
        return Outcome(fmean(not one.mistake for one in attempts), sum(sizes) + summaries, max(sizes))

    def estimate(self) -> Spend:
        """The runs that test the full context are made once for each task, and counted here once in two."""
        cases = [self.case(task) for task in self.tasks[:RUNS_FOR_ESTIMATE]]
        calls = fmean([case.depth + 1.5 * len(case.probes) for case in cases] or [0])
        return Spend(calls, calls * self.compressors.context_budget)

    def _is_reproduced(self, run: Trajectory, position: int) -> bool:
        tries = (f"full {number}" for number in range(TRIES_TO_REPRODUCE))
        return any(not self.attempt(run, position, run.messages[:position], n).mistake for n in tries)

    def _consider(self, run: Trajectory) -> None:
        """One run for each of a fair sample of tasks, a successful one if there is any."""
        kept = self.runs.get(run.task)
        if kept and (run.failed or not kept.failed):
            return
        points = boundaries(
            run.messages, run.tools, self.compressors.context_budget, self.compressors.settings
        )
        if points and points[0].at <= self.reach(run):
            self.runs[run.task] = run
        if len(self.runs) == 2 * MAX_TASKS:
            self.runs = {task: self.runs[task] for task in shuffled(list(self.runs))[:MAX_TASKS]}

    def _probed(self, task: str) -> Probed:
        case = case_of(self.runs[task], self.compressors)
        using = [Probe(number, need.used_at) for number, needs in enumerate(case.needs) for need in needs]
        opening = [Probe(number, point.at) for number, point in enumerate(case.boundaries)]
        reach = self.reach(case.trajectory)
        probes = [probe for probe in dict.fromkeys(using + opening) if probe.position <= reach]
        return Probed(case.trajectory, case.boundaries, case.needs, probes[:MAX_STEPS])
