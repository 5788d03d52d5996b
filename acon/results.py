"""What `Workspace.collect`, `optimize` and `evaluate` give back, and `--json` prints."""

from typing import Literal, Self

from pydantic import Field

from acon.files import Record
from acon.models.meter import Meter
from acon.models.usage import Estimate, describe_cost
from acon.optimize.scores import Evaluation
from acon.playbook.versions import Heldout, Verdict, Version
from acon.wording import counted


class Spent(Record):
    """What a command spent on models."""

    calls: int
    tokens: int
    cost: float | None
    reused: int
    """Calls that the journal answered."""

    @classmethod
    def of(cls, meter: Meter) -> Self:
        return cls(calls=meter.calls, tokens=meter.tokens, cost=meter.cost, reused=meter.reused)

    def describe(self) -> str:
        reused = f"; {self.reused:,} more answered by the journal" if self.reused else ""
        calls = counted(self.calls, "call")
        return f"Spent: {calls}, {self.tokens:,} tokens, {describe_cost(self.cost)}{reused}."


class CollectResult(Record):
    """What `collect` found. After a dry run, only the trajectories, the boundaries and the estimate."""

    evidence: str
    trajectories: int
    boundaries: int
    pairs: int
    pairs_by_evidence: dict[str, int]
    errors: int
    suspects: dict[str, int]
    """What became of the pairs that needed confirming."""
    estimate: Estimate
    spent: Spent


class Untested(Record):
    """Stands in for `Heldout` where no test was made."""

    tasks: Literal[0] = 0
    before: None = None
    after: None = None
    low: None = None
    high: None = None


class OptimizeResult(Record):
    """What `optimize` made, and what the test said of it."""

    verdict: Verdict
    version: str
    """The new version, or the parent if none was made."""
    current: str
    evidence: str
    heldout: Heldout | Untested
    reason: str
    """Why the verdict is `unproven`, and what would settle it."""
    problems: list[str]
    """What went wrong along the way, such as deltas that were refused."""
    estimate: Estimate
    heldout_tasks: int
    spent: Spent
    made: Version | None = Field(None, exclude=True, repr=False)


class EvalResult(Evaluation):
    """The scores, and whether they would stop a CI job."""

    regression: bool
    too_little_data: bool
    """Whether the tasks are too few, or too noisy, to say that there is no regression."""
    spent: Spent


class EvalEstimate(Record):
    """What an evaluation would spend."""

    evidence: str
    tasks: int
    estimate: Estimate
