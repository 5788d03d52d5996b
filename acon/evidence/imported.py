"""Pairs that logs show by themselves: after a real compaction, or between two runs of one task."""

from collections.abc import Iterator
from itertools import chain, islice

from acon.evidence.divergence import context_after, pair_from_runs
from acon.evidence.excerpts import ACTION_CHARS, MAX_SOURCES, excerpt, make_pair
from acon.evidence.matching import holds
from acon.evidence.needs import NeedFinder, lost_needs
from acon.evidence.pairs import Pair
from acon.evidence.repeats import Repeat, find_repeats
from acon.logs.identity import same_request
from acon.trajectory.messages import Message, render
from acon.trajectory.records import Trajectory
from acon.workspace.session import Session

TARGET_CHARS = 120


def imported_pairs(session: Session, ids: set[str]) -> Iterator[tuple[Trajectory, Pair]]:
    """Find the pairs that involve the runs with these `ids`, each with its compressed run."""
    runs = (run for run in session.trajectories if run.id in ids) if ids else ()
    after_compactions = ((run, pair) for run in runs for pair in compaction_pairs(run))
    most = session.config.collect.tasks
    return chain(islice(after_compactions, most), _beside_full_runs(session, ids, most) if ids else ())


def _beside_full_runs(session: Session, ids: set[str], most: int) -> Iterator[tuple[Trajectory, Pair]]:
    """Pair each failed compressed run with a full run of its task that succeeded."""
    failures: dict[str, list[Trajectory]] = {}
    logged = (run for run in session.trajectories if run.source != "rollout")
    for run in islice((run for run in logged if run.failed and _was_compressed(run)), most):
        failures.setdefault(run.task, []).append(run)
    for full in session.trajectories if failures else ():
        waiting = failures.get(full.task, []) if full.succeeded and not _was_compressed(full) else []
        # Two benchmarks may number their tasks alike.
        for failure in [run for run in waiting if same_request(full, run)]:
            waiting.remove(failure)
            if {full.id, failure.id} & ids:
                yield failure, pair_from_runs(full, failure, "imported", "")


def _was_compressed(run: Trajectory) -> bool:
    return run.compressed or bool(run.compactions)


def compaction_pairs(run: Trajectory) -> Iterator[Pair]:
    """Make a pair of each compaction with a summary after which the agent fetched or did something again."""
    if not run.compactions:
        return
    finder, ends = NeedFinder(run.messages, run.tools), [*(one.at for one in run.compactions[1:]), None]
    for compaction, until, repeats in zip(run.compactions, ends, find_repeats(run), strict=True):
        if not (compaction.summary and repeats):
            continue
        worst = sorted(repeats, key=lambda repeat: -repeat.tokens)[:MAX_SOURCES]
        reused = finder.reused(compaction.kept_from, compaction.at, until)
        # Of the values that the summary lacks, those that the agent got back in this way.
        came_back = "\n".join(render(run.messages[repeat.position]) for repeat in worst)
        missing = lost_needs(reused, context_after(run, compaction))
        lost = [need for need in missing if need.used_at > worst[0].position and holds(came_back, need.value)]
        step = max(
            (at for at in range(worst[0].position) if run.messages[at]["role"] == "assistant"), default=0
        )
        pair = make_pair(
            run,
            evidence="imported",
            cause="fetched again" if worst[0].kind == "fetched again" else "redid work",
            policy="",
            at=compaction.at,
            note=compaction.summary,
            lost=lost,
            full_action=run.messages[lost[0].used_at] if lost else None,
            compressed_action=run.messages[step],
            compressed_id=run.id,
            compressed_step=step,
        )
        known = "\n".join(_known(run.messages[repeat.position], repeat) for repeat in worst)
        calls = "\n".join(f"{repeat.kind}: {_call(repeat)}" for repeat in worst)
        yield pair.model_copy(
            update={
                "full": pair.full.model_copy(update={"context": known}),
                "compressed": pair.compressed.model_copy(update={"action": calls}),
            }
        )


def _known(result: Message, repeat: Repeat) -> str:
    """Show what came back a second time, which is what the removed turns held."""
    return f"{_call(repeat)}: {excerpt(' '.join(render(result).split()), ACTION_CHARS)}"


def _call(repeat: Repeat) -> str:
    return f"{repeat.tool}({excerpt(repeat.target, TARGET_CHARS)})"
