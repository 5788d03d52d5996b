"""The two forms of an agent, a Python function or a command, and the ways in which its run can fail."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import model_validator

from acon.files import FORMAT, Record
from acon.trajectory.messages import Message

Task = dict[str, Any]

Chat = Callable[..., Message]
"""`chat(messages, tools=None, **params)` returns the assistant's message."""

Agent = Callable[[Task, Chat], float]
"""Does one task, and returns a reward from 0 to 1."""


class AgentSpec(Record):
    """How to start an agent in another process: a Python function, or a command."""

    format: int = FORMAT
    function: str | None = None
    """`MODULE:FUNCTION`."""
    command: str | None = None
    check: str | None = None
    """A command whose exit status is the reward of `command`."""
    directory: str = "."
    """Where the function is imported from and the commands are run."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.function) == bool(self.command):
            raise ValueError("give either --agent MODULE:FUNCTION or --run COMMAND")
        if self.check and not self.command:
            raise ValueError("--check goes with --run; a function returns its own reward")
        return self


class RunError(Exception):
    """The run says nothing about its task: the agent crashed, or ran out of time."""


class RunEnded(BaseException):
    """Raised into an agent whose run is over. Like a cancellation, it passes `except Exception`."""
