"""Recorded runs with their boundaries and needs, and compressing them as a policy would."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, TypeVar

from acon.compress.boundaries import Boundary, boundaries
from acon.compress.compressor import Compressor
from acon.compress.result import Result
from acon.evidence.evaluator import Outcome
from acon.evidence.excerpts import make_pair
from acon.evidence.needs import Need, NeedFinder, lost_needs
from acon.evidence.pairs import Pair
from acon.evidence.split import shuffled
from acon.models.reply import ModelError
from acon.models.usage import Usage
from acon.trajectory.messages import SYSTEM_ROLES, Message, render
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message, count_request
from acon.workspace.config import Config

T = TypeVar("T")

RUNS_PER_TASK = 4
FIRST_SAMPLE = "0"
"""A task's first live run has this sample name too, and so finds the same summaries in the journal."""


@dataclass(frozen=True)
class Case:
    """A recorded run with its boundaries, and at each one the needs up to the next."""

    run: Trajectory
    boundaries: list[Boundary]
    needs: list[list[Need]]

    @property
    def depth(self) -> int:
        """How many boundaries must be compressed to reach the last need."""
        return max((number for number, needs in enumerate(self.needs, 1) if needs), default=0)


class Compressed(NamedTuple):
    """The context at one boundary, and the needs that it lacks."""

    boundary: Boundary
    result: Result
    lost: list[Need]


def case_of(run: Trajectory, config: Config) -> Case:
    """Find where a run would be compressed under the workspace's budget, and what it needs there."""
    if not (points := boundaries(run.messages, run.tools, config.context_budget, config.compress)):
        return Case(run, [], [])
    finder, ends = NeedFinder(run.messages, run.tools), [*(point.at for point in points[1:]), None]
    return Case(
        run, points, [finder.needs(p.kept_from, p.at, end) for p, end in zip(points, ends, strict=True)]
    )


def cases_by_task(runs: Iterable[Trajectory], config: Config) -> dict[str, list[Case]]:
    """Sample the runs that have needs. Failed runs count, since they too show what an agent uses."""

    def with_needs(run: Trajectory) -> list[Case]:
        is_ours_compressed = run.source == "rollout" and run.compressed
        return [] if is_ours_compressed or not (case := case_of(run, config)).depth else [case]

    return sample_by_task(runs, with_needs, RUNS_PER_TASK, config.collect.tasks)


def sample_by_task(
    runs: Iterable[Trajectory], parts_of: Callable[[Trajectory], list[T]], per_task: int, tasks: int
) -> dict[str, list[T]]:
    """Keep up to `per_task` parts of each of a fair sample of `tasks`, without holding all runs in memory."""
    kept: dict[str, list[T]] = {}

    def trimmed() -> dict[str, list[T]]:
        return {task: kept[task][:per_task] for task in shuffled(kept)[:tasks]}

    last = None
    for run in runs:
        # A task that sorts after a full sample can no longer enter it.
        is_open = last is None or shuffled([run.task, last])[0] == run.task
        if is_open and len(kept.get(run.task, ())) < per_task and (parts := parts_of(run)):
            kept.setdefault(run.task, []).extend(parts)
        if len(kept) == 2 * tasks:
            kept = trimmed()
            last = next(reversed(kept))
    return trimmed()


def compress_case(case: Case, compressor: Compressor, depth: int) -> list[Compressed]:
    """Compress a run at its first `depth` boundaries, each building on the last. Raises ModelError."""
    points, found = case.boundaries[:depth], []
    results = compressor.compress_recorded(case.run.messages, case.run.tools, points, FIRST_SAMPLE)
    for point, result, needs in zip(points, results, case.needs, strict=False):
        found.append(Compressed(point, checked(result), lost_needs(needs, result.messages)))
    return found


def checked(result: Result) -> Result:
    """Raise ModelError for a compression that failed, which is an error and never a low score."""
    if not result.ok or result.status == "failed":
        raise ModelError(result.reason)
    return result


def lost_value_pair(case: Case, found: Compressed, evidence: str, policy: str) -> Pair:
    """Make the pair for a boundary that lost a need."""
    return make_pair(
        case.run,
        evidence=evidence,
        cause="lost value",
        policy=policy,
        at=found.boundary.at,
        note=found.result.note,
        lost=found.lost,
        full_action=case.run.messages[found.lost[0].used_at],
    )


def recorded_outcome(case: Case, compressed: Sequence[Compressed], depth: int) -> Outcome:
    """Give the parts of an outcome that follow from a run and its notes: all but the score and the pairs."""
    messages = case.run.messages
    full = list(accumulate(map(count_message, messages), initial=count_request([], case.run.tools)))
    end = case.boundaries[depth].at if depth < len(case.boundaries) else len(messages)
    savings = {one.boundary.at: full[one.boundary.at] - one.result.tokens_after for one in compressed}
    requests, saved = [], 0
    for position, message in enumerate(messages[:end]):
        saved = savings.get(position, saved)
        if message["role"] == "assistant":
            requests.append(full[position] - saved)
    summaries = (reply.usage for one in compressed for reply in one.result.replies)
    notes = {one.boundary.at: one.result.note for one in compressed}
    lost = ", ".join(need.value for one in compressed for need in one.lost) or "nothing"
    return Outcome(
        usage=sum(summaries, Usage(input=sum(requests), cost=None)),
        requests=requests,
        transcript=lambda: (
            f"{transcript(messages, notes)}\nUsed later but missing from the summaries: {lost}."
        ),
        boundaries=len(compressed),
    )


def transcript(messages: Sequence[Message], notes: dict[int, str]) -> str:
    """Write a run as text, with each note at the boundary where it replaced the earlier turns."""
    lines = []
    for position, message in enumerate([*messages, {}]):
        if position in notes:
            lines.append(f"The earlier turns were now replaced by this summary: {notes[position]}")
        if message and message["role"] not in SYSTEM_ROLES:
            lines.append(f"{message['role']}: {render(message)}")
    return "\n".join(lines)
