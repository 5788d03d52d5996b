"""Pairs from running the user's agent with full and with compressed context."""

from acon.evidence.collected import Collected
from acon.evidence.live import Live
from acon.evidence.parting import contrast
from acon.parallel import parallel_map
from acon.workspace.folder import Workspace


def collect_live(live: Live, workspace: Workspace) -> Collected:
    version, found = workspace.versions.get(), Collected()
    runs = parallel_map(
        lambda task: (live.run(None, task, "0"), live.run(version.playbook, task, "0")),
        live.tasks,
        workspace.config.concurrency,
        "Running each task with full and with compressed context",
    )
    finished = [run.trajectory for sides in runs for run in sides if not run.error]
    workspace.trajectories.put(finished)
    found.trajectories = {trajectory.id for trajectory in finished}
    for task, (full, compressed) in zip(live.tasks, runs, strict=True):
        found.errors += [f"task {task}: {run.error}" for run in (full, compressed) if run.error]
        found.boundaries += len(compressed.trajectory.compactions)
        if full.trajectory.succeeded and compressed.trajectory.failed and compressed.trajectory.compactions:
            found.pairs.append(contrast(full.trajectory, compressed.trajectory, "live", version.name))
    return found
