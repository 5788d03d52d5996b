"""Retention: does the compressed context still hold what the recorded run went on to use?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from acon.compress.boundaries import Boundary, boundaries
from acon.compress.compressor import Compressor
from acon.compress.result import Result
from acon.evidence.levels import Compressors, Outcome, Sample, Spend
from acon.evidence.needs import Need, NeedFinder, lost_needs
from acon.evidence.pairs import Pair, make_pair
from acon.evidence.split import shuffled
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message, count_request

# More than this would cost summaries and memory without changing a verdict.
MAX_TASKS = 400
MAX_RUNS_PER_TASK = 4


@dataclass(frozen=True)
class Case:
    """A recorded run with its boundaries, and at each one the needs up to the next."""

    trajectory: Trajectory
    boundaries: list[Boundary]
    needs: list[list[Need]]

    @property
    def depth(self) -> int:
        """How many boundaries must be compressed to reach the last need."""
        return max((number for number, needs in enumerate(self.needs, 1) if needs), default=0)


class Check(NamedTuple):
    boundary: Boundary
    result: Result
    needs: list[Need]
    lost: list[Need]


def case_of(trajectory: Trajectory, compressors: Compressors) -> Case:
    messages, tools = trajectory.messages, trajectory.tools
    points = boundaries(messages, tools, compressors.context_budget, compressors.settings)
    ends = [*(point.at for point in points[1:]), None]
    if not points:
        return Case(trajectory, [], [])
    finder = NeedFinder(messages, tools)
    needs = [finder.needs(point.kept_from, point.at, end) for point, end in zip(points, ends, strict=True)]
    return Case(trajectory, points, needs)


def cases_by_task(trajectories: Iterable[Trajectory], compressors: Compressors) -> dict[str, list[Case]]:
    """A fair sample of the runs that have needs. Failed runs count: they too show what an agent uses."""
    cases: dict[str, list[Case]] = {}
    for trajectory in trajectories:
        is_ours_compressed = trajectory.source == "rollout" and trajectory.compressed
        if is_ours_compressed or len(cases.get(trajectory.task, ())) == MAX_RUNS_PER_TASK:
            continue
        if (case := case_of(trajectory, compressors)).depth:
            cases.setdefault(trajectory.task, []).append(case)
        if len(cases) == 2 * MAX_TASKS:
            cases = _sample(cases)
    return _sample(cases)


def _sample(cases: dict[str, list[Case]]) -> dict[str, list[Case]]:
    return {task: cases[task] for task in shuffled(list(cases))[:MAX_TASKS]}


def check(case: Case, compressor: Compressor) -> Iterator[Check]:
    """Each boundary in turn. The last one yielded is not `ok` if a compression failed."""
    points = case.boundaries[: case.depth]
    # Sample 0 is also a task's first live run, which then finds these summaries in the journal.
    results = compressor.follow(case.trajectory.messages, case.trajectory.tools, points, "0")
    for point, result, needs in zip(points, results, case.needs, strict=False):
        yield Check(point, result, needs, lost_needs(needs, result.messages))
        if not result.ok:
            return


def retention_pair(case: Case, found: Check, version: str) -> Pair:
    return make_pair(
        case.trajectory,
        evidence="retention",
        cause="lost value",
        version=version,
        at=found.boundary.at,
        note=found.result.note,
        lost=found.lost,
        full_action=case.trajectory.messages[found.lost[0].used_at],
    )


class Retention:
    level: Level = "retention"

    def __init__(self, cases: dict[str, list[Case]], compressors: Compressors) -> None:
        self.cases = cases
        self.tasks = list(cases)
        self._compressors = compressors

    def measure(self, playbook: Playbook | None, task: str, sample: Sample) -> Outcome | None:
        cases = self.cases[task]
        checks = [list(check(case, self._compressors(playbook))) if playbook else [] for case in cases]
        found = [one for of_case in checks for one in of_case]
        if not all(one.result.ok for one in found):
            return None
        needs = sum(len(needs) for case in cases for needs in case.needs)
        sizes = [request_sizes(case, of_case) for case, of_case in zip(cases, checks, strict=True)]
        spent = sum(map(sum, sizes)) + sum(reply.tokens for one in found for reply in one.result.replies)
        return Outcome(
            1 - sum(len(one.lost) for one in found) / needs, spent // len(cases), max(map(max, sizes))
        )

    def estimate(self) -> Spend:
        calls = fmean([sum(case.depth for case in cases) for cases in self.cases.values()] or [0])
        return Spend(calls, calls * self._compressors.context_budget)


def request_sizes(case: Case, checks: Sequence[Check]) -> list[int]:
    """The size of each request up to the last need, had the run been compressed as in `checks`."""
    messages = case.trajectory.messages
    full = list(accumulate(map(count_message, messages), initial=count_request([], case.trajectory.tools)))
    end = case.boundaries[case.depth].at if case.depth < len(case.boundaries) else len(messages)
    savings = {one.boundary.at: full[one.boundary.at] - one.result.tokens_after for one in checks}
    sizes, saved = [], 0
    for position, message in enumerate(messages[:end]):
        saved = savings.get(position, saved)
        if message["role"] == "assistant":
            sizes.append(full[position] - saved)
    return sizes
