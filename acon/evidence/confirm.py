"""The one way to confirm a pair: rerun it, with and without its summary, until the cause is clear."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from acon.evidence.pairs import Pair
from acon.evidence.posterior import BoundaryPosterior, Start, Thresholds
from acon.models.reply import ModelError
from acon.rollout.agents import RunError

MAX_ERRORS = 3

ConfirmStatus = Literal["confirmed", "alike", "cleared", "unsettled", "untried"]


class Rerun(NamedTuple):
    """One continuation from a boundary."""

    start: Start
    went_well: bool
    replies: Sequence[str]
    """What the agent said, to tell whether it repeats itself word for word."""
    detail: Any = None
    """Whatever the evaluator needs to make a pair of it."""


class CannotForkError(Exception):
    """The agent did not retrace its steps, so the pair has to be confirmed by whole runs."""

    def __init__(self, message: str, instead: "UnconfirmedPair") -> None:
        super().__init__(message)
        self.instead = instead


@dataclass(frozen=True, kw_only=True)
class UnconfirmedPair(ABC):
    """Something that went badly once under compression, and can be run again."""

    task: str
    draft: Pair | None
    """The pair that it would make if one observation could be trusted."""
    costs: Sequence[float] = (1,)
    """For each boundary, the model calls that a rerun from there takes."""
    likely_boundary: int | None = None
    """The boundary that lost a value which the full-context side used."""
    evidence_so_far: Sequence[Rerun] = ()
    """Earlier runs that count like reruns. One that was picked for how it went is not among them."""
    is_from_log: bool = False
    """Whether it really happened in production, so that the draft stands unless reruns clear it."""

    @abstractmethod
    def rerun(self, start: Start, sample: str) -> Rerun:
        """Continue from a boundary. Raises ModelError or RunError if the rerun says nothing."""

    @abstractmethod
    def pair(self, well: Sequence[Rerun], badly: Sequence[Rerun], boundary: int) -> Pair | None:
        """Make the pair from the reruns on either side of the harmful summary, the nearest to it first."""


@dataclass
class ConfirmResult:
    """What the reruns of one pair showed."""

    status: ConfirmStatus = "unsettled"
    pair: Pair | None = None
    reruns: int = 0
    repeated_itself: list[bool] = field(default_factory=list)
    """For each rerun from a start that had been run before, whether the agent's replies were the same."""
    errors: list[str] = field(default_factory=list)
    fork_error: str = ""


def confirm(unconfirmed: UnconfirmedPair, thresholds: Thresholds, *, is_steady: bool) -> ConfirmResult:
    """Rerun from whichever start tells most, until a boundary is to blame or none is."""
    posterior = BoundaryPosterior(len(unconfirmed.costs), unconfirmed.likely_boundary, thresholds, is_steady)
    result, runs = ConfirmResult(), list(unconfirmed.evidence_so_far)
    for run in runs:
        posterior.observe(run.start, run.went_well)
    while not posterior.is_settled and result.reruns < thresholds.reruns and len(result.errors) < MAX_ERRORS:
        start = posterior.next_start(unconfirmed.costs)
        earlier = [run for run in runs if run.start == start]
        result.reruns += 1
        try:
            # Named by its start, so that two pairs from one run share their reruns.
            run = unconfirmed.rerun(start, f"confirm {tuple(start)} {len(earlier)} {len(result.errors)}")
        except CannotForkError as error:
            result = confirm(
                error.instead, thresholds._replace(reruns=thresholds.reruns - 1), is_steady=is_steady
            )
            result.reruns, result.fork_error = result.reruns + 1, str(error)
            return result
        except (ModelError, RunError) as error:
            result.errors.append(f"task {unconfirmed.task}: {error}")
            continue
        result.repeated_itself += [run.replies == old.replies for old in earlier[:1]]
        runs.append(run)
        posterior.observe(start, run.went_well)
    if (boundary := posterior.harmful_boundary) is not None:
        result.pair = _pair(unconfirmed, runs, boundary)
    result.status = "confirmed" if result.pair else "cleared" if posterior.is_settled else "unsettled"
    return result


def _pair(unconfirmed: UnconfirmedPair, runs: Sequence[Rerun], boundary: int) -> Pair | None:
    ordered, harmful = sorted(runs, key=lambda run: run.start), Start(boundary, with_summary=True)
    before = [run for run in reversed(ordered) if run.start < harmful]
    after = [run for run in ordered if run.start >= harmful]
    well, badly = [run for run in before if run.went_well], [run for run in after if not run.went_well]
    pair = unconfirmed.pair(well, badly, boundary) if well else None
    return pair and pair.with_counts(*([run.went_well for run in side] for side in (before, after)))
