"""Pairs from running the user's agent with full and with compressed context."""

from functools import partial

from acon.evidence.collected import Collected
from acon.evidence.confirm import confirm
from acon.evidence.docket import Docket
from acon.evidence.live import Live
from acon.evidence.split import sides_of
from acon.evidence.suspects import Suspect, suspects_of
from acon.parallel import parallel_map
from acon.workspace.folder import Folder

REPEATS_IF_STEADY = 5


def collect_live(live: Live, workspace: Folder, *, exhaustive: bool = False) -> Collected:
    found, sides, workers = Collected(), sides_of(workspace), workspace.config.concurrency
    suspects = _run_both_ways(live, workspace, live.tasks, "0", found)
    doomed = _confirm(Docket(suspects, sides, exhaustive, long_shots=True), live, workers, found)
    if exhaustive:
        # A run that the agent had already spoiled says nothing about its later boundaries.
        tasks = sorted(doomed - {pair.task for pair in found.pairs})
        suspects = _run_both_ways(live, workspace, tasks, "again", found)
        _confirm(Docket(suspects, sides, exhaustive), live, workers, found)
    # One boundary may be convicted on two charges.
    first = {(pair.task, pair.at): pair for pair in reversed(found.pairs)}
    found.pairs = [pair for pair in found.pairs if first[pair.task, pair.at] is pair]
    return found


def _run_both_ways(
    live: Live, workspace: Folder, tasks: list[str], sample: str, found: Collected
) -> list[Suspect]:
    version = workspace.versions.get()
    runs = parallel_map(
        lambda task: (live.run(None, task, "0"), live.run(version.playbook, task, sample)),
        tasks,
        workspace.config.concurrency,
        "Running each task with full and with compressed context",
    )
    finished = [run.trajectory for sides in runs for run in sides if not run.error]
    workspace.trajectories.put(finished)
    found.trajectories |= {trajectory.id for trajectory in finished}
    for task, (full, compressed) in zip(tasks, runs, strict=True):
        found.errors += [f"task {task}: {run.error}" for run in (full, compressed) if run.error]
        found.boundaries += len(compressed.trajectory.compactions)
    return [suspect for full, compressed in runs for suspect in suspects_of(full, compressed, version)]


def _confirm(docket: Docket[Suspect], live: Live, workers: int, found: Collected) -> set[str]:
    """Adds to `found`, and gives the tasks whose compressed run was doomed before its last boundary."""
    doomed = set()
    repeats: list[bool] = []
    for batch in docket.batches():
        steady = len(repeats) >= REPEATS_IF_STEADY and all(repeats)
        inquire = partial(confirm, live=live, steady=steady, exhaustive=docket.exhaustive)
        inquiries = parallel_map(inquire, batch, workers, "Running suspect pairs again")
        for suspect, inquiry in zip(batch, inquiries, strict=True):
            docket.record(suspect, inquiry.pair)
            found.judged(inquiry.pair, inquiry.is_settled)
            found.errors += inquiry.errors
            repeats += inquiry.repeats
            if inquiry.was_doomed:
                doomed.add(suspect.task)
            if inquiry.strayed and not found.notes:
                found.notes.append(
                    f"Task {suspect.task} could not be forked: {inquiry.strayed}. Such tasks are repeated as "
                    "whole runs, which cost more and cannot prove which boundary did the harm."
                )
    found.closed(docket.believed(), len(docket.waiting))
    return doomed
