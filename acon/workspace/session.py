"""What one command that calls models works with."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acon.compress.compressor import Compressor
from acon.playbook.policy import Policy
from acon.playbook.render import prompt_only
from acon.rollout.agents import Agent, AgentSpec, Task
from acon.trajectory.records import Trajectory
from acon.workspace.config import Config
from acon.workspace.folder import Folder
from acon.workspace.models import Models


class AgentTasks(NamedTuple):
    """An agent that can be run, and its tasks."""

    agent: AgentSpec | Agent
    tasks: list[Task]


@dataclass(frozen=True)
class Session:
    """A workspace's folder, settings and models, for the length of one command."""

    folder: Folder
    config: Config
    models: Models
    trajectories: Iterable[Trajectory]
    """The recorded runs to work on. They can be read more than once."""
    agent: AgentTasks | None = None
    """Takes the place of the agent that the workspace has stored."""
    prompt_only: bool = False
    """Whether the target takes only a prompt, so that pins and projections are measured as sentences."""
    is_dry_run: bool = False
    notify: Callable[[str], None] = print
    """Tells the user something that is not part of the result."""
    closing: ExitStack = field(default_factory=ExitStack)
    """Whatever is entered here ends with the command."""

    def compressor(self, policy: Policy, **settings: Any) -> Compressor:
        """Make the compressor that a policy would ship as, with any of its other settings changed."""
        playbook = prompt_only(policy.playbook) if self.prompt_only else policy.playbook
        changed = self.config.compress.model_copy(update={"strategy": policy.strategy, **settings})
        return Compressor(playbook, self.models.compressor, policy.context_budget, changed)
