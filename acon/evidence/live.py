"""Live evidence: does the task still succeed, in as few steps?"""

import threading
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from acon.evidence.evaluator import Baseline, Evaluator, Outcome, Spend, total_spend
from acon.evidence.live_pairs import unconfirmed_pairs
from acon.evidence.live_setup import read_setup
from acon.evidence.recorded import FIRST_SAMPLE, transcript
from acon.playbook.policy import Policy
from acon.rollout.conversations import main_conversation
from acon.rollout.keys import key_names
from acon.rollout.runner import Fork, Run, Runner
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message, count_request
from acon.workspace.config import ROLES
from acon.workspace.session import Session

RUNS_FOR_ESTIMATE = 50


class Live(Evaluator):
    """Runs the user's agent, and scores its reward."""

    evidence = "live"
    is_noisy = True
    makes_runs = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._setup = session.agent or read_setup(session.folder)
        self._tasks = {str(task["id"]): task for task in self._setup.tasks} if self._setup else {}
        self.samples = {task: [FIRST_SAMPLE] for task in self._tasks}
        self._full_runs: dict[str, Run] = {}
        self._started: Runner | None = None
        self._starting = threading.Lock()

    def evaluate(self, policy: Policy | Baseline, task: str, sample: str) -> Outcome:
        run = self.run(policy, task, sample)
        if run.error:
            return Outcome(error=run.error)
        notes = {one.at: one.summary or "" for one in run.trajectory.compactions}
        ending = f"The task {'succeeded' if run.trajectory.succeeded else 'failed'}."
        outcome = Outcome(
            score=run.trajectory.reward,
            usage=run.stats.usage,
            requests=[count_request(step.context, step.tools) for step in main_conversation(run.steps)],
            transcript=lambda: f"{transcript(run.trajectory.messages, notes)}\n{ending}",
            boundaries=len(notes),
            stats=run.stats,
            trajectory=run.trajectory,
        )
        if isinstance(policy, Baseline) or not run.trajectory.compressed:
            return outcome
        return replace(outcome, pairs=lambda: unconfirmed_pairs(self, policy, self._full_run(task), run))

    def run(self, policy: Policy | Baseline, task: str, sample: str) -> Run:
        """Run a task once."""
        compressor = self.session.compressor(policy) if isinstance(policy, Policy) else None
        run = self._runner().run(self._tasks[task], compressor, sample=sample)
        if compressor is None and sample == FIRST_SAMPLE:
            self._full_runs[task] = run
        return run

    def fork(self, recording: Run, boundary: int, with_summary: bool, sample: str) -> Run:
        """Continue a run from one of its boundaries, with no further compression."""
        task = self._tasks[recording.trajectory.task]
        return self._runner().run(task, None, sample=sample, fork=Fork(recording, boundary, with_summary))

    def estimate(self, task: str, sample: str) -> Spend:
        return self._usual_spend

    def task_fields(self) -> dict[str, dict[str, Any]]:
        stored = super().task_fields()
        return {name: {**task, **stored.get(name, {})} for name, task in self._tasks.items()}

    def _full_run(self, task: str) -> Run:
        return self._full_runs.get(task) or self.run(Baseline.FULL_CONTEXT, task, FIRST_SAMPLE)

    def _runner(self) -> Runner:
        """Start the agent at the first run, so that a dry run starts nothing."""
        with self._starting:
            if self._started is None:
                assert self._setup
                config, model = self.session.config, self.session.models.agent
                keys = [name for role in ROLES for name in key_names(config.model_for(role))]
                runner = Runner(self._setup.agent, model, config.rollout, config.concurrency, keys)
                self._started = self.session.closing.enter_context(runner)
            return self._started

    @cached_property
    def _usual_spend(self) -> Spend:
        """The mean of some earlier runs. Before the first run, nothing is known."""
        runs = (run for run in self.session.folder.trajectories if run.source == "rollout")
        spends = list(map(self._spend, islice(runs, RUNS_FOR_ESTIMATE)))
        return Spend(*(amount / max(len(spends), 1) for amount in total_spend(spends)))

    def _spend(self, run: Trajectory) -> Spend:
        budget = self.session.config.context_budget
        sizes = list(accumulate(map(count_message, run.messages), initial=count_request([], run.tools)))[1:]
        steps = [
            min(size, budget) for size, m in zip(sizes, run.messages, strict=True) if m["role"] == "assistant"
        ]
        summaries = max(sizes, default=0) // budget
        return Spend(len(steps) + summaries, sum(steps) + summaries * budget)
