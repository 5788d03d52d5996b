"""Pairs from compactions that really happened: what the agent fetched again, or redid, after its summary."""

from collections.abc import Iterator

from acon.evidence.matching import holds
from acon.evidence.needs import NeedFinder, lost_needs
from acon.evidence.pairs import ACTION_CHARS, MAX_SOURCES, Pair, clip, make_pair
from acon.evidence.parting import context_after
from acon.evidence.repeats import Repeat, find_repeats
from acon.trajectory.messages import Message, render
from acon.trajectory.records import Trajectory

TARGET_CHARS = 120


def compaction_pairs(run: Trajectory) -> Iterator[Pair]:
    """Without its summary a compaction teaches nothing, since no one can say what it left out."""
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
            version="",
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
    """What came back a second time is what the removed turns held."""
    return f"{_call(repeat)}: {clip(' '.join(render(result).split()), ACTION_CHARS)}"


def _call(repeat: Repeat) -> str:
    return f"{repeat.tool}({clip(repeat.target, TARGET_CHARS)})"
