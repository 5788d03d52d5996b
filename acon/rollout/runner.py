"""Running an agent on tasks."""

import threading
from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

from acon.compress.compressor import Compressor
from acon.errors import AconError
from acon.files import digest
from acon.models.model import Model
from acon.rollout.agents import Agent, AgentSpec, RunEnded, RunError, Task
from acon.rollout.conversations import Step, main_conversation
from acon.rollout.forks import NOT_REPEATED
from acon.rollout.keys import key_names, key_values
from acon.rollout.recorder import Recorder
from acon.rollout.runs import Fork, Run
from acon.rollout.settings import RolloutSettings
from acon.rollout.stats import stats_of
from acon.rollout.worker import as_reward, describe
from acon.server.known_keys import safe_to_store
from acon.trajectory.records import Trajectory

if TYPE_CHECKING:
    from acon.rollout.cluster import Cluster
    from acon.rollout.host import Host

__all__ = ["Fork", "Run", "Runner"]

MAX_FIELD_CHARACTERS = 80
MAX_ERROR_CHARACTERS = 800
ROUNDING_ERROR = 1e-6
NO_CALL = "the agent made no model call through acon. It must use `chat`, or OPENAI_BASE_URL"


class Runner:
    """Runs one agent on tasks. Use it in a `with` block, whose end kills every process that it started."""

    _agent: "Agent | Host | Cluster"

    def __init__(
        self,
        agent: AgentSpec | Agent,
        model: Model,
        settings: RolloutSettings,
        concurrency: int,
        withheld: Iterable[str] = (),
    ) -> None:
        """`withheld` names variables that hold keys of other models, which the agent must not see."""
        self._model = model
        self._settings = settings
        self._slots = threading.Semaphore(concurrency)
        names = [*key_names(model.settings), *withheld]
        self._keys = key_values(names)
        if not isinstance(agent, AgentSpec):
            self._agent = agent
        elif settings.ray:
            from acon.rollout.cluster import Cluster

            self._agent = Cluster(agent, names, settings.timeout, settings.ray, concurrency)
        else:
            from acon.rollout.host import Host

            self._agent = Host(agent, names, settings.timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not callable(self._agent):
            self._agent.close()

    def run(self, task: Task, compressor: Compressor | None, *, sample: str, fork: Fork | None = None) -> Run:
        """Run one task, with the full context if `compressor` is None. A fork does not use `compressor`.

        Runs with the same `sample` get the same reply to the same request.
        """
        with self._slots:
            recorder = Recorder(self._model, compressor, sample, fork, self._settings.timeout)
            reward = self._run_agent(task, recorder)
        steps = list(recorder.steps)
        main = main_conversation(steps)
        if not recorder.reached_boundary:
            recorder.fail(RunError(f"{NOT_REPEATED}: it finished before the boundary"))
        elif problem := (main[0].error if main else NO_CALL):
            recorder.fail(RunError(problem))
        if (failure := recorder.failure) and not isinstance(failure, RunError):
            raise failure
        origin = [sample, compressor is None, fork and (fork.boundary, fork.with_summary)]
        trajectory = _trajectory(task, main, None if failure else reward, origin)
        trajectory, error = self._redacted(trajectory, str(failure) if failure else None)
        _check_reward(trajectory)
        return Run(trajectory, error, stats_of(main, steps), recorder.reached_boundary, steps)

    def _redacted(self, trajectory: Trajectory, error: str | None) -> tuple[Trajectory, str | None]:
        """Redact both as one text, since an error may repeat a password that only a message names."""
        if error is None:
            return safe_to_store(trajectory, self._keys), None
        messages = [*trajectory.messages, {"role": "user", "content": error}]
        both = safe_to_store(trajectory.model_copy(update={"messages": messages}), self._keys)
        text, half = both.messages.pop()["content"], MAX_ERROR_CHARACTERS // 2
        return both, text if len(text) <= MAX_ERROR_CHARACTERS else f"{text[:half]} … {text[-half:]}"

    def _run_agent(self, task: Task, recorder: Recorder) -> float | None:
        try:
            if callable(self._agent):
                return _call(self._agent, task, recorder)
            return self._agent.run(task, recorder.complete, recorder.is_over)
        except RunError as error:
            recorder.fail(error)
        except RunEnded:
            pass
        return None


def _call(agent: Agent, task: Task, recorder: Recorder) -> float:
    try:
        return as_reward(agent(deepcopy(task), recorder.chat))
    except (Exception, SystemExit) as error:
        raise RunError(describe(error)) from None


def _check_reward(trajectory: Trajectory) -> None:
    """Stop the command, not just the run: on another scale, the rewards from 0 to 1 would be misread too."""
    if trajectory.reward is not None and not -ROUNDING_ERROR <= trajectory.reward <= 1 + ROUNDING_ERROR:
        raise AconError(
            f"The agent gave a reward of {trajectory.reward:.10g} for task {trajectory.task}, but rewards go "
            "from 0 (failure) to 1 (success). Have it return (score - lowest) / (highest - lowest), or 1 if "
            "the score is good enough and 0 if not."
        )


def _trajectory(task: Task, main: list[Step], reward: float | None, origin: object) -> Trajectory:
    messages = [*main[-1].messages, main[-1].reply.message] if main else []
    compactions = [step.compaction for step in main if step.compaction]
    notes = [(compaction.at, compaction.summary) for compaction in compactions]
    return Trajectory(
        id=digest([task["id"], origin, reward, messages, notes], 12),
        task=str(task["id"]),
        messages=messages,
        tools=main[-1].tools if main else [],
        reward=reward,
        compactions=compactions,
        compressed=any(step.context != step.messages for step in main),
        source="rollout",
        fields={name: value for name, value in task.items() if name != "id" and _is_small(value)},
    )


def _is_small(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_FIELD_CHARACTERS)
