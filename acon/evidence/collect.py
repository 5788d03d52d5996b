"""One `collect`: store logs or run an agent, settle the split, and look for pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from acon.compress.boundaries import boundaries
from acon.evidence.choose import choose_evaluator
from acon.evidence.evaluator import Evaluator
from acon.evidence.find_pairs import Collected, PairSearch
from acon.evidence.pairs import pair_store
from acon.evidence.split import read_split, save_split
from acon.logs.identity import TaskNames
from acon.trajectory.records import Trajectory
from acon.workspace.session import Session
from acon.workspace.store import Store

RUNS_AGENT = (
    "Each task runs several times, here and in `optimize`, and the agent's tools really run each time."
)
NO_REPLAY = (
    "To test whether the agent would act differently, name the model that wrote these logs in acon.toml "
    '(agent = "MODEL" under [models]) and run `acon collect`.'
)


def collect_logs(
    session: Session, logs: Iterable[Trajectory], evidence: str | None, exhaustive: bool
) -> Collected:
    """Store logs and look for pairs in them. With no logs, look again at those already stored."""
    store, names, read = session.folder.trajectories, TaskNames(session.trajectories), set()

    def noted(run: Trajectory) -> Trajectory:
        read.add(run.id)
        return names.rename(run)

    def wanted() -> Iterator[Trajectory]:
        return (run for run in store if (run.id in read if read else run.source != "rollout"))

    if session.is_dry_run:
        scratch = Store(Path(session.closing.enter_context(TemporaryDirectory()), "runs.jsonl"), Trajectory)
        scratch.put(store)
        store = scratch
    store.put(map(noted, logs), _merge_copies)
    session = replace(session, trajectories=store)
    tasks, points, config = {}, 0, session.config
    for run in wanted():
        tasks[run.id] = run.task
        points += len(run.compactions)
        points += len(boundaries(run.messages, run.tools, config.context_budget, config.compress))
    if not tasks:
        return Collected()
    evaluator = choose_evaluator(session, evidence, without="live")
    found = _search(
        evaluator, set(tasks.values()), set(evaluator.samples), names.stored, set(tasks), exhaustive
    )
    if not names.stored and points and config.models.agent is None:
        session.notify(NO_REPLAY)
    return replace(found, trajectories=len(tasks), boundaries=points)


def collect_live(session: Session, exhaustive: bool) -> Collected:
    """Run each task with full and with compressed context, and look for pairs in the runs."""
    evaluator = choose_evaluator(session, "live")
    known, tasks = (
        {run.task for run in session.trajectories if run.source == "rollout"},
        set(evaluator.samples),
    )
    session.notify(RUNS_AGENT)
    return _search(evaluator, tasks, tasks | known, known, set(), exhaustive)


def _search(
    evaluator: Evaluator, tasks: set[str], usable: set[str], known: set[str], ids: set[str], exhaustive: bool
) -> Collected:
    """Look for pairs on `tasks`. The split is balanced over all `usable` tasks, but `known` ones stay put."""
    session = evaluator.session
    folder = session.folder
    is_unused = not pair_store(folder).path.exists() and len(folder.versions.names()) == 1
    split = read_split(folder).balanced(usable, usable if is_unused else usable - known)
    search = PairSearch.plan(evaluator, tasks & usable, split, exhaustive)
    estimate = evaluator.priced(search.estimate())
    if search.left_out:
        session.notify(
            f"{search.left_out:,} more samples are left out, as these are enough. See --exhaustive."
        )
    if session.is_dry_run:
        return Collected(evidence=evaluator.evidence, estimate=estimate)
    if estimate.calls:
        session.notify(f"Evidence: {evaluator.evidence}. {estimate.describe()}")
    save_split(folder, split)
    return replace(search.run(split, exhaustive, ids), evidence=evaluator.evidence, estimate=estimate)


def _merge_copies(old: Trajectory, new: Trajectory) -> Trajectory:
    """Join two readings of one run: the longer history, and any label that either has."""
    longer = old if len(old.messages) > len(new.messages) else new
    labels = {
        "reward": old.reward if new.reward is None else new.reward,
        "compressed": old.compressed or new.compressed,
        "fields": old.fields | new.fields,
    }
    # A task that changed its name could cross the split.
    return longer.model_copy(update={**labels, "task": old.task})
