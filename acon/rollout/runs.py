"""What running an agent gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acon.rollout.conversations import Step
from acon.rollout.stats import RunStats
from acon.trajectory.records import Trajectory


@dataclass(frozen=True)
class Run:
    """One run of one task: its trajectory, and what it took or why it failed."""

    trajectory: Trajectory
    """The main conversation, without credentials. It has no reward if there was an error."""
    error: str | None = None
    """Why the run says nothing about its task. An error is never a failed task."""
    stats: RunStats = field(default_factory=RunStats)
    retraced: bool = True
    """False for a fork whose agent did not reach the boundary as recorded. It has an error too."""
    steps: Sequence[Step] = field(default=(), repr=False, compare=False)
    """Every call as it was made, for forks. These may hold credentials, so they are never stored."""


@dataclass(frozen=True)
class Fork:
    """A request to run again from one compaction of a recorded run, with no further compression."""

    recording: Run
    boundary: int
    """An index into `recording.trajectory.compactions`."""
    with_summary: bool
    """Whether to start from the context just after that compaction, or just before it."""
