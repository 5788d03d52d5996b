"""Pairs from recorded runs: those the logs already hold, and those found by compressing them."""

from collections.abc import Iterable, Iterator
from itertools import islice

from acon.evidence.collected import Collected
from acon.evidence.levels import Compressors
from acon.evidence.pairs import Pair
from acon.evidence.parting import contrast
from acon.evidence.retention import Case, case_of, check, retention_pair
from acon.parallel import parallel_map
from acon.playbook.versions import Version
from acon.trajectory.records import Trajectory
from acon.workspace.folder import Workspace
from acon.workspace.store import Store

BATCH = 1000


def collect_logs(logs: Iterable[Trajectory], workspace: Workspace, compressors: Compressors) -> Collected:
    """With no logs, looks again at those already stored, as the current version would compress them."""
    store, read = workspace.trajectories, set()

    def noted(trajectory: Trajectory) -> Trajectory:
        read.add(trajectory.id)
        return trajectory

    store.put(map(noted, logs))
    wanted = (run for run in store if (run.id in read if read else run.source != "rollout"))
    found = _compress_runs(wanted, workspace.versions.get(), compressors, workspace.config.concurrency)
    sides = found.trajectories
    found.pairs += [p for p in imported_pairs(store) if {p.full.trajectory, p.compressed.trajectory} & sides]
    return found


def imported_pairs(store: Store[Trajectory]) -> Iterator[Pair]:
    """Each failed compressed run, beside a full run of its task that succeeded."""
    failures: dict[str, list[Trajectory]] = {}
    for trajectory in store:
        if trajectory.source != "rollout" and trajectory.failed and _was_compressed(trajectory):
            failures.setdefault(trajectory.task, []).append(trajectory)
    for full in store if failures else ():
        if full.succeeded and not _was_compressed(full):
            yield from (contrast(full, failure, "imported", "") for failure in failures.pop(full.task, ()))


def _compress_runs(
    trajectories: Iterable[Trajectory], version: Version, compressors: Compressors, workers: int
) -> Collected:
    """Compress each successful or unlabelled run at its boundaries, and keep those that lose a need."""

    def examine(trajectory: Trajectory) -> Collected:
        case = case_of(trajectory, compressors)
        found = Collected() if trajectory.failed else _lost_values(case, version, compressors)
        found.add(Collected(trajectories={trajectory.id}, boundaries=len(case.boundaries)))
        return found

    total, remaining = Collected(), iter(trajectories)
    while batch := list(islice(remaining, BATCH)):
        for found in parallel_map(examine, batch, workers, "Compressing at each boundary"):
            total.add(found)
    return total


def _lost_values(case: Case, version: Version, compressors: Compressors) -> Collected:
    found = Collected()
    for one in check(case, compressors(version.playbook)):
        if not one.result.ok:
            found.errors.append(f"task {case.trajectory.task}: {one.result.reason}")
        elif one.lost:
            found.pairs.append(retention_pair(case, one, version.name))
    return found


def _was_compressed(trajectory: Trajectory) -> bool:
    return trajectory.compressed or bool(trajectory.compactions)
