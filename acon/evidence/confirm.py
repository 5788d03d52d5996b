"""Running one suspect again until it is clear whether a summary did the harm, and which one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from acon.evidence.live import Live
from acon.evidence.pairs import Pair
from acon.evidence.suspects import Suspect
from acon.evidence.suspicion import Start, Suspicion
from acon.rollout.runner import Run
from acon.trajectory.messages import render

MAX_RERUNS = 20
MAX_RERUNS_IF_EXHAUSTIVE = 40
MAX_ERRORS = 3
WHOLE = Start(0, with_summary=False)
"""A run with full context is a continuation from the first boundary without its summary."""


@dataclass
class Inquiry:
    pair: Pair | None = None
    is_settled: bool = False
    was_doomed: bool = False
    """Whether nothing went well from the last boundary, so that a summary could do no visible harm."""
    reruns: int = 0
    repeats: list[bool] = field(default_factory=list)
    """For each rerun from a start that had been run before, whether it went the same way word for word."""
    errors: list[str] = field(default_factory=list)
    strayed: str = ""
    """Why forks could not be used, if they could not."""


def confirm(suspect: Suspect, live: Live, *, steady: bool, exhaustive: bool) -> Inquiry:
    inquiry = Inquiry()
    inquire = partial(_inquire, suspect, live, inquiry, steady=steady, exhaustive=exhaustive)
    if not (suspect.compressed.trajectory.compactions and inquire(forks=True)):
        inquire(forks=False)
    return inquiry


def _inquire(
    suspect: Suspect, live: Live, inquiry: Inquiry, *, steady: bool, exhaustive: bool, forks: bool
) -> bool:
    """False if the agent cannot be forked. Whole runs are like forks of a run with one boundary."""
    costs = _costs(suspect.compressed) if forks else [1]
    suspicion = Suspicion(len(costs), _lead(suspect, forks), steady=steady, exhaustive=exhaustive)
    most = MAX_RERUNS_IF_EXHAUSTIVE if exhaustive else MAX_RERUNS
    runs = [(WHOLE, suspect.full), (Start(len(costs) - 1, with_summary=True), suspect.compressed)]
    # A wasteful run was picked for differing from the full run, which therefore proves nothing.
    if suspect.charge == "failure":
        suspicion.observe(WHOLE, suspect.went_well(suspect.full))
    while not suspicion.is_settled and inquiry.reruns < most and len(inquiry.errors) < MAX_ERRORS:
        start = suspicion.next_start(costs)
        # Named by its start, so that two inquiries into one run share their reruns.
        sample = f"confirm {tuple(start)} {sum(place == start for place, _ in runs)} {len(inquiry.errors)}"
        inquiry.reruns += 1
        if forks:
            run = live.fork(suspect.compressed, *start, sample)
        else:
            run = live.run(suspect.version.playbook if start.with_summary else None, suspect.task, sample)
        if not run.retraced:
            inquiry.strayed = run.error or ""
            return False
        if run.error:
            inquiry.errors.append(f"task {suspect.task}: {run.error}")
            continue
        inquiry.repeats += [_replies(run) == _replies(old) for place, old in runs if place == start][:1]
        runs.append((start, run))
        suspicion.observe(start, suspect.went_well(run))
    inquiry.is_settled = suspicion.is_settled
    last = [run for start, run in runs if start.boundary == len(costs) - 1]
    inquiry.was_doomed = forks and not any(map(suspect.is_example, last))
    if suspicion.culprit is not None:
        inquiry.pair = _pair(suspect, runs, suspicion.culprit, forks)
    return True


def _pair(suspect: Suspect, runs: Sequence[tuple[Start, Run]], boundary: int, forks: bool) -> Pair | None:
    """From the runs that started nearest to the boundary, on either side of its summary."""
    ordered, harmful = sorted(runs, key=lambda run: run[0]), Start(boundary, with_summary=True)
    before = [run for start, run in reversed(ordered) if start < harmful]
    after = [run for start, run in ordered if start >= harmful]
    right = next(filter(suspect.is_example, before), None)
    wrong = next(run for run in after if not suspect.went_well(run))
    tallies = ([suspect.went_well(run) for run in side] for side in (before, after))
    return suspect.pair(right, wrong, boundary if forks else None).tallied(*tallies) if right else None


def _lead(suspect: Suspect, forks: bool) -> int | None:
    if not (suspect.draft and suspect.draft.lost):
        return None
    places = [compaction.at for compaction in suspect.compressed.trajectory.compactions]
    return places.index(suspect.draft.at) if forks and suspect.draft.at in places else 0


def _costs(run: Run) -> list[int]:
    """The model calls that were left at each boundary."""
    messages = run.trajectory.messages
    left = (messages[compaction.at :] for compaction in run.trajectory.compactions)
    return [max(sum(message["role"] == "assistant" for message in rest), 1) for rest in left]


def _replies(run: Run) -> list[str]:
    return [render(message) for message in run.trajectory.messages if message["role"] == "assistant"]
