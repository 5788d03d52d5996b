"""Where a compressed run parts from a full run of the same task, and why."""

from itertools import zip_longest

from acon.evidence.matching import holds
from acon.evidence.needs import find_needs
from acon.evidence.pairs import Cause, Pair, PairEvidence, make_pair
from acon.trajectory.messages import Message, actions_of, render
from acon.trajectory.records import Compaction, Trajectory


def contrast(
    full: Trajectory,
    compressed: Trajectory,
    evidence: PairEvidence,
    version: str,
    boundary: int | None = None,
) -> Pair:
    """`boundary` picks the compaction that did the harm. Without it, the last before the runs part."""
    right_at, wrong_at = _parting(full, compressed, boundary)
    earlier = [compaction for compaction in compressed.compactions if compaction.at <= wrong_at]
    unknown = Compaction(at=wrong_at, kept_from=wrong_at)
    compaction = compressed.compactions[boundary] if boundary is not None else [unknown, *earlier][-1]
    visible = "\n".join(
        [compaction.summary or "", *map(render, compressed.messages[compaction.kept_from : wrong_at])]
    )
    lost = [
        n for n in find_needs(full.messages, full.tools, right_at, right_at) if not holds(visible, n.value)
    ]
    right, wrong = _at(full, right_at), _at(compressed, wrong_at)
    return make_pair(
        full,
        evidence=evidence,
        cause=_cause(right, wrong, compressed.messages[:wrong_at]),
        version=version,
        at=min(compaction.at, right_at),
        note=compaction.summary or "",
        lost=lost,
        full_action=right,
        compressed_action=wrong,
        compressed_id=compressed.id,
    )


def _parting(full: Trajectory, compressed: Trajectory, boundary: int | None) -> tuple[int, int]:
    """The first action after the boundary that the other run never made, in each run."""
    start = compressed.compactions[boundary or 0].at if compressed.compactions else 0
    steps = [_steps(full), _steps(compressed)]
    done = [action for position, action in steps[1] if position < start]
    remaining = [step for step in steps[0] if step[1] not in done], [s for s in steps[1] if s[0] >= start]
    for right, wrong in zip_longest(*remaining):
        if not right or not wrong or right[1] != wrong[1]:
            return right[0] if right else _last_reply(full), wrong[0] if wrong else _last_reply(compressed)
    return _last_reply(full), _last_reply(compressed)


def _steps(trajectory: Trajectory) -> list[tuple[int, object]]:
    """Wording differs from run to run, so runs are compared by their calls, if they make any."""
    replies = [
        (i, message) for i, message in enumerate(trajectory.messages) if message["role"] == "assistant"
    ]
    calls: list[tuple[int, object]] = [(i, _calls(message)) for i, message in replies if actions_of(message)]
    return calls or [(i, render(message)) for i, message in replies]


def _calls(message: Message) -> list[tuple[str, object]]:
    return [(call.tool, call.arguments) for call in actions_of(message)]


def _last_reply(trajectory: Trajectory) -> int:
    replies = (i for i, message in enumerate(trajectory.messages) if message["role"] == "assistant")
    return max(replies, default=len(trajectory.messages))


def _at(trajectory: Trajectory, position: int) -> Message:
    return trajectory.messages[position] if position < len(trajectory.messages) else {}


def _cause(right: Message, wrong: Message, history: list[Message]) -> Cause:
    made = _calls(wrong)
    if made and any(made == _calls(message) for message in history):
        return "fetched again"
    if made and [tool for tool, _ in made] == [tool for tool, _ in _calls(right)]:
        return "wrong argument"
    return "failed"
