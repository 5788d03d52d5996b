"""What every kind of evidence offers: it scores a policy on one sample of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import zip_longest
from typing import ClassVar, NamedTuple

from acon.evidence.confirm import UnconfirmedPair
from acon.evidence.pairs import Pair
from acon.models.usage import Estimate, Usage
from acon.playbook.policy import Policy
from acon.rollout.stats import RunStats
from acon.trajectory.records import Trajectory
from acon.workspace.session import Session

REPLY_SHARE = 0.05
"""About how many of a command's tokens are written, and not read."""


class Baseline(StrEnum):
    """What a policy can be compared with, besides another policy."""

    FULL_CONTEXT = "full context"
    LOGGED = "logged summaries"


class TaskSample(NamedTuple):
    """One thing to score: a recorded run, one boundary of a long log, or one rerun of a task."""

    task: str
    sample: str


class Spend(NamedTuple):
    """An estimate of model calls and tokens."""

    calls: float = 0
    tokens: float = 0


def total_spend(spends: Iterable[Spend]) -> Spend:
    return Spend(*map(sum, zip(*spends, strict=True)))


@dataclass(frozen=True)
class Outcome:
    """How a policy did on one sample."""

    score: float | None = None
    """From 0 to 1. None after an error, which is never a failure, or where there is nothing to score."""
    usage: Usage = field(default_factory=Usage)
    """What the whole run would use under the policy, the compressor included."""
    requests: Sequence[int] = ()
    """The tokens of each request to the agent's model."""
    pairs: Callable[[], Sequence[Pair | UnconfirmedPair]] = tuple
    """Gives what the policy lost. It is a function because it may cost a run, which a test can do without."""
    transcript: Callable[[], str] = str
    """Gives the whole run as text, with its summaries and how it ended."""
    boundaries: int = 0
    error: str = ""
    stats: RunStats | None = None
    trajectory: Trajectory | None = None
    """These two are only for an agent that really ran."""


class Evaluator(ABC):
    """Scores policies on the tasks of a workspace. It may be called from several threads at once."""

    evidence: ClassVar[str]
    is_noisy: ClassVar[bool] = False
    """Whether a task is worth scoring again, under a new sample name."""
    sees_meaning: ClassVar[bool] = True
    """Whether the score would fall if a summary lost its sense and kept its exact values."""
    makes_runs: ClassVar[bool] = False
    """Whether it runs an agent, so that `collect` runs every task with full context too, and stores both."""
    enough_samples: ClassVar[int | None] = None
    """How many samples `collect` examines, unless it is told to examine all."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.samples: dict[str, list[str]] = {}
        """The samples of each task that it can score, on both sides of the split."""
        self.logged_samples: dict[str, list[str]] = {}
        """The samples that have a summary in the log, which `Baseline.LOGGED` is scored on."""

    @abstractmethod
    def evaluate(self, policy: Policy | Baseline, task: str, sample: str) -> Outcome:
        """Score one sample. A `ModelError` may be left to the caller, who counts it as an error."""

    @abstractmethod
    def estimate(self, task: str, sample: str) -> Spend:
        """Estimate what `evaluate` costs for each policy."""

    def estimate_setup(self, task: str, sample: str) -> Spend:
        """Estimate what a sample costs once, whatever the number of policies."""
        return Spend()

    def priced(self, spend: Spend) -> Estimate:
        """Put a price on an estimate, at that of the model which does most of the work."""
        models = self.session.models
        model = models.agent if self.is_noisy else models.compressor
        cost = model.price(round(spend.tokens * (1 - REPLY_SHARE)), round(spend.tokens * REPLY_SHARE))
        return Estimate(round(spend.calls), round(spend.tokens), cost)

    def check(self) -> str | None:
        """Say why its scores could not be trusted with the workspace's models, if they could not."""
        return None

    def to_confirm(self, run: Trajectory, pair: Pair) -> Pair | UnconfirmedPair:
        """Prepare a pair that was read from a log for confirmation, if this evidence can repeat its step."""
        return pair

    def task_fields(self) -> dict[str, dict[str, object]]:
        """Give what is known about each task, to break results down by."""
        return {run.task: run.fields for run in self.session.folder.trajectories}

    def samples_of(self, tasks: Sequence[str], repeats: int = 1) -> list[TaskSample]:
        """List the tasks' samples, one of each task in turn. `repeats` applies where scores are noisy."""
        if self.is_noisy:
            return [TaskSample(task, str(number)) for number in range(repeats) for task in tasks]
        return in_turn(self.samples, tasks)


def in_turn(samples: dict[str, list[str]], tasks: Sequence[str]) -> list[TaskSample]:
    """Interleave the samples of the tasks, so that any first part of the list covers many tasks."""
    columns = ([TaskSample(task, sample) for sample in samples.get(task, ())] for task in tasks)
    return [one for row in zip_longest(*columns) for one in row if one]
