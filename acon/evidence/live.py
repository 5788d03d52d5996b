"""Live evidence: does the task still succeed, in as few steps?"""

import os
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice
from pathlib import Path
from statistics import fmean

from acon.errors import AconError
from acon.evidence.levels import Compressors, Outcome, Sample, Spend
from acon.evidence.pairs import Pair
from acon.evidence.parting import contrast
from acon.files import FORMAT, Record, read_record, write_record
from acon.logs.tasks import read_tasks
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level
from acon.rollout.agents import AgentSpec, Task
from acon.rollout.conversations import main_conversation
from acon.rollout.runner import Fork, Run, Runner
from acon.trajectory.messages import render
from acon.trajectory.records import Trajectory
from acon.trajectory.redact import redact
from acon.trajectory.tokens import count_message, count_request
from acon.workspace.folder import Folder

RUNS_FOR_ESTIMATE = 50


class LiveSetup(Record):
    """What `collect --tasks` was given, with paths relative to the workspace."""

    format: int = FORMAT
    agent: AgentSpec
    tasks: tuple[str, ...]
    """Task files are named, not copied, since they may hold answers and keys."""


def check_storable(agent: AgentSpec) -> None:
    if redact(words := f"{agent.command} {agent.check}") != words:
        raise AconError(
            "The command holds a credential, and would be stored. Export it as a variable instead."
        )


def remember_setup(workspace: Folder, agent: AgentSpec, tasks: Path) -> None:
    root, path = workspace.root.resolve(), workspace.data / "agent.json"
    earlier = read_record(LiveSetup, path).tasks if path.exists() else ()
    files = [*(name for name in earlier if (root / name).exists()), os.path.relpath(tasks.resolve(), root)]
    agent = agent.model_copy(update={"directory": os.path.relpath(Path(agent.directory).resolve(), root)})
    write_record(path, LiveSetup(agent=agent, tasks=tuple(dict.fromkeys(files))))


def recall_setup(workspace: Folder) -> tuple[AgentSpec, list[Task]] | None:
    if not (path := workspace.data / "agent.json").exists():
        return None
    setup, root = read_record(LiveSetup, path), workspace.root.resolve()
    tasks = {str(task["id"]): task for name in setup.tasks for task in read_tasks(root / name)}
    directory = str((root / setup.agent.directory).resolve())
    return setup.agent.model_copy(update={"directory": directory}), list(tasks.values())


def contrast_runs(full: Run, compressed: Run, version: str, boundary: int | None = None) -> Pair:
    steps = (step for step in main_conversation(compressed.steps) if step.compaction)
    contexts = [redact("\n".join(map(render, step.context))) for step in steps]
    return contrast(full.trajectory, compressed.trajectory, "live", version, boundary, contexts)


class Live:
    level: Level = "live"

    def __init__(
        self, runner: Runner, tasks: Sequence[Task], compressors: Compressors, recorded: Iterable[Trajectory]
    ) -> None:
        self.runner = runner
        self.by_id = {str(task["id"]): task for task in tasks}
        self.tasks = list(self.by_id)
        self.compressors = compressors
        self._recorded = recorded

    def run(self, playbook: Playbook | None, task: str, sample: str) -> Run:
        compressor = self.compressors(playbook) if playbook else None
        return self.runner.run(self.by_id[task], compressor, sample=sample)

    def fork(self, recording: Run, boundary: int, with_summary: bool, sample: str) -> Run:
        task = self.by_id[recording.trajectory.task]
        return self.runner.run(task, None, sample=sample, fork=Fork(recording, boundary, with_summary))

    def measure(self, playbook: Playbook | None, task: str, sample: Sample) -> Outcome | None:
        run = self.run(playbook, task, str(sample))
        if run.error or run.trajectory.reward is None:
            return None
        return Outcome(
            min(max(run.trajectory.reward, 0), 1), run.stats.usage.tokens, run.stats.peak_tokens, run
        )

    def estimate(self) -> Spend:
        runs = (run for run in self._recorded if run.source == "rollout")
        spends = [self._spend(run) for run in islice(runs, RUNS_FOR_ESTIMATE)] or [Spend(0, 0)]
        return Spend(*map(fmean, zip(*spends, strict=True)))

    def _spend(self, run: Trajectory) -> Spend:
        budget = self.compressors.context_budget
        sizes = list(accumulate(map(count_message, run.messages), initial=count_request([], run.tools)))[1:]
        steps = [
            min(size, budget) for size, m in zip(sizes, run.messages, strict=True) if m["role"] == "assistant"
        ]
        summaries = max(sizes, default=0) // budget
        return Spend(len(steps) + summaries, sum(steps) + summaries * budget)
