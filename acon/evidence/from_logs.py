"""Pairs from recorded runs: those the logs already hold, and those found by compressing them."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from acon.compress.boundaries import boundaries
from acon.evidence.collected import Collected
from acon.evidence.from_compactions import compaction_pairs
from acon.evidence.from_replay import Misstep, replay_imported, replay_pairs
from acon.evidence.ladder import replay_of
from acon.evidence.levels import Compressors
from acon.evidence.parting import contrast
from acon.evidence.retention import case_of, check, retention_pair
from acon.evidence.split import sides_of
from acon.parallel import parallel_stream, tell
from acon.playbook.versions import Version
from acon.trajectory.records import Trajectory
from acon.workspace.folder import Folder
from acon.workspace.models import Models
from acon.workspace.store import Store

LABEL = "Compressing at each boundary"
ENOUGH_PAIRS = 1000
"""Of each kind. More would cost summaries and memory, and teach nothing new."""


def collect_logs(
    logs: Iterable[Trajectory],
    workspace: Folder,
    compressors: Compressors,
    team: Models | None = None,
    *,
    exhaustive: bool = False,
) -> Collected:
    """With no logs, looks again at those already stored. With a `team`, replays them if acon.toml allows."""
    store, read, found = workspace.trajectories, set(), Collected()
    version, workers = workspace.versions.get(), workspace.config.concurrency
    limit = None if exhaustive else ENOUGH_PAIRS

    def noted(trajectory: Trajectory) -> Trajectory:
        read.add(trajectory.id)
        return trajectory

    def wanted() -> Iterator[Trajectory]:
        return (run for run in store if (run.id in read if read else run.source != "rollout"))

    store.put(map(noted, logs))
    missteps: list[Misstep] = []
    sound = 0
    for run in wanted():
        sound += not run.failed
        found.trajectories.add(run.id)
        found.boundaries += _count_boundaries(run, compressors)
        if limit is None or len(missteps) < limit:
            missteps += [Misstep(run, pair) for pair in compaction_pairs(run)]
    missteps += _beside_full_runs(store, found.trajectories, limit)
    if replay := team and replay_of(workspace, team, compressors):
        runs, sides = (replay.runs[task] for task in replay.tasks), sides_of(workspace)
        tasks = [run.task for run in runs if run.id in found.trajectories and not run.failed]
        found.add(replay_pairs(replay, tasks, version, sides, workers, exhaustive))
        found.add(replay_imported(replay, missteps, sides, workers, exhaustive))
    else:
        runs = (run for run in wanted() if not run.failed)
        found.add(_compress_runs(runs, sound, version, compressors, workers, limit))
        found.pairs += [misstep.draft for misstep in missteps]
    return found


def _count_boundaries(run: Trajectory, compressors: Compressors) -> int:
    ours = boundaries(run.messages, run.tools, compressors.context_budget, compressors.settings)
    return len(ours) + len(run.compactions)


def _beside_full_runs(store: Store[Trajectory], ids: set[str], limit: int | None) -> Iterator[Misstep]:
    """Each failed compressed run, beside a full run of its task that succeeded. One of them is in `ids`."""
    failures: dict[str, list[Trajectory]] = {}
    for run in islice((r for r in store if r.source != "rollout" and r.failed and _was_compressed(r)), limit):
        failures.setdefault(run.task, []).append(run)
    for full in store if failures else ():
        for failure in failures.pop(full.task, ()) if full.succeeded and not _was_compressed(full) else ():
            if {full.id, failure.id} & ids:
                yield Misstep(failure, contrast(full, failure, "imported", ""))


def _compress_runs(
    runs: Iterator[Trajectory],
    count: int,
    version: Version,
    compressors: Compressors,
    workers: int,
    limit: int | None,
) -> Collected:
    """Compress each run at its boundaries, and keep those that lose a need."""

    def examine(run: Trajectory) -> Collected:
        case, found = case_of(run, compressors), Collected()
        for one in check(case, compressors(version.playbook)):
            if not one.result.ok:
                found.errors.append(f"task {run.task}: {one.result.reason}")
            elif one.lost:
                found.pairs.append(retention_pair(case, one, version.name))
        return found

    total, done = Collected(), 0
    due = takewhile(lambda _: limit is None or len(total.pairs) < limit, runs)
    # The models limit the calls in flight. Spare threads have the next request ready when one ends,
    # and a concurrency of 1 gets none, so that its calls keep their order.
    for done, found in enumerate(parallel_stream(examine, due, 2 * workers - 1), 1):
        total.add(found)
        tell(LABEL, done, count)
    if done < count:
        tell(LABEL, done, done)
        total.notes.append(
            f"{len(total.pairs):,} pairs are enough. --exhaustive compresses the other runs too."
        )
    return total


def _was_compressed(trajectory: Trajectory) -> bool:
    return trajectory.compressed or bool(trajectory.compactions)
