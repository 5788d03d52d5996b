"""Where a compressed run diverges from a full run of the same task, and why."""

from collections.abc import Sequence
from itertools import takewhile, zip_longest

from acon.evidence.excerpts import make_pair
from acon.evidence.matching import holds
from acon.evidence.needs import Need, find_needs
from acon.evidence.pairs import Pair
from acon.evidence.steps import calls_made, cause_of
from acon.trajectory.messages import Message, actions_of, render
from acon.trajectory.records import Compaction, Trajectory


def pair_from_runs(
    full: Trajectory,
    compressed: Trajectory,
    evidence: str,
    policy: str,
    boundary: int | None = None,
    contexts: Sequence[str] = (),
) -> Pair:
    """Make a pair at the step where two runs of a task diverge.

    `boundary` picks the compaction that did the harm. Without it, the likeliest one is taken.
    `contexts` is what the agent saw just after each compaction, where that is known exactly.
    """
    right_at, wrong_at = _divergence(full, compressed, boundary)
    passed = [one for one in compressed.compactions if one.at <= wrong_at]
    passed = passed[: None if boundary is None else boundary + 1] or [Compaction(at=wrong_at, kept_from=0)]
    views = list(contexts[: len(passed)]) or [
        "\n".join(map(render, context_after(compressed, one))) for one in passed
    ]
    visible = "\n".join([views[-1], *map(render, compressed.messages[passed[-1].at : wrong_at])])
    needs = find_needs(full.messages, full.tools, right_at, right_at)
    # Where a log does not say what was removed, all that shows is what the run failed to use.
    if not compressed.compactions:
        visible = "\n".join(render(m) for m in compressed.messages[wrong_at:] if m["role"] == "assistant")
    lost = [need for need in needs if not holds(visible, need.value)]
    losing = (one for one, view in zip(passed, views, strict=True) if _loses(compressed, one, view, lost))
    compaction = next(losing, passed[-1]) if boundary is None else passed[-1]
    right, wrong = _at(full, right_at), _at(compressed, wrong_at)
    pair = make_pair(
        full,
        evidence=evidence,
        cause=cause_of(right, wrong, compressed.messages[:wrong_at]),
        policy=policy,
        at=compaction.at,
        note=compaction.summary or "",
        lost=lost,
        full_action=right,
        compressed_action=wrong,
        compressed_id=compressed.id,
        compressed_step=wrong_at,
        full_step=right_at,
    )
    return pair.model_copy(update={"used": [need.value for need in needs]})


def context_after(run: Trajectory, compaction: Compaction) -> list[Message]:
    """Rebuild the context from a log: the opening messages, the summary and the turns that were kept."""
    head = takewhile(lambda message: message["role"] != "assistant", run.messages[: compaction.kept_from])
    summary = {"role": "user", "content": compaction.summary or ""}
    return [*head, summary, *run.messages[compaction.kept_from : compaction.at]]


def _loses(run: Trajectory, compaction: Compaction, view: str, lost: Sequence[Need]) -> bool:
    history = "\n".join(map(render, run.messages[: compaction.at]))
    return any(holds(history, need.value) and not holds(view, need.value) for need in lost[:1])


def _divergence(full: Trajectory, compressed: Trajectory, boundary: int | None) -> tuple[int, int]:
    """Find the first action after the boundary that the other run never made, in each run."""
    start = compressed.compactions[boundary or 0].at if compressed.compactions else 0
    unmatched, later = _steps(full), []
    for position, action in _steps(compressed):
        if position >= start:
            later.append((position, action))
        elif done := next((step for step in unmatched if step[1] == action), None):
            unmatched.remove(done)
    for right, wrong in zip_longest(unmatched, later):
        if not right or not wrong or right[1] != wrong[1]:
            return right[0] if right else _last_reply(full), wrong[0] if wrong else _last_reply(compressed)
    return _last_reply(full), _last_reply(compressed)


def _steps(trajectory: Trajectory) -> list[tuple[int, object]]:
    """Wording differs from run to run, so runs are compared by their calls, if they make any."""
    replies = [
        (i, message) for i, message in enumerate(trajectory.messages) if message["role"] == "assistant"
    ]
    calls: list[tuple[int, object]] = [(i, calls_made(m)) for i, m in replies if actions_of(m)]
    return calls or [(i, render(message)) for i, message in replies]


def _last_reply(trajectory: Trajectory) -> int:
    replies = (i for i, message in enumerate(trajectory.messages) if message["role"] == "assistant")
    return max(replies, default=len(trajectory.messages))


def _at(trajectory: Trajectory, position: int) -> Message:
    return trajectory.messages[position] if position < len(trajectory.messages) else {}
