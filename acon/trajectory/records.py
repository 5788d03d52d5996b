"""One run of one task."""

from typing import Any

from acon.files import FORMAT, Record
from acon.trajectory.messages import Message, ToolSchema


class Compaction(Record):
    """A compression that really happened in a run."""

    at: int
    """How many messages the run had at that moment."""
    kept_from: int
    """`messages[kept_from:at]` stayed in the context as they were."""
    summary: str | None = None
    """All the text that stood in for the rest, or None where the log does not hold it."""


class Trajectory(Record):
    """One run of one task: its messages, its tools and, if known, its reward."""

    format: int = FORMAT
    id: str
    """The same whenever the same run is read again, also after its log has grown."""
    task: str
    messages: list[Message]
    """The whole history in the OpenAI chat shape, without the summaries of its compactions."""
    tools: list[ToolSchema] = []
    reward: float | None = None
    compactions: list[Compaction] = []
    compressed: bool = False
    """Whether the agent ran on a compressed context, even if the log does not say where."""
    source: str = ""
    """The log format, or `rollout`."""
    fields: dict[str, Any] = {}
    """What is known about the task, to break results down by. It never reaches a model."""

    @property
    def succeeded(self) -> bool:
        """Whether the run has a reward of 1. An unlabelled run has neither succeeded nor failed."""
        return self.reward is not None and is_success(self.reward)

    @property
    def failed(self) -> bool:
        """Whether the run has a reward below 1."""
        return self.reward is not None and not is_success(self.reward)


def is_success(reward: float) -> bool:
    """Whether a reward is 1, allowing for rounding."""
    return reward >= 1 - 1e-6
