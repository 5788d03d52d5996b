"""Making a pair out of a run: the request, the note, and the parts of the span that mattered."""

from collections.abc import Sequence

from acon.evidence.matching import find
from acon.evidence.needs import Need
from acon.evidence.pairs import Cause, Pair, Side
from acon.files import digest
from acon.logs.identity import user_requests
from acon.trajectory.messages import Message, observations, render
from acon.trajectory.records import Trajectory

GOAL_CHARS = 1200
ACTION_CHARS = 400
SOURCE_CHARS = 2400
AROUND_VALUE_CHARS = 120
MAX_SOURCES = 4


def make_pair(
    full: Trajectory,
    *,
    evidence: str,
    cause: Cause,
    policy: str,
    at: int,
    note: str,
    lost: Sequence[Need],
    full_action: Message | None,
    compressed_action: Message | None = None,
    compressed_id: str = "",
    compressed_step: int = 0,
    full_step: int | None = None,
) -> Pair:
    """Make a pair. `full_step` is where `full_action` stands, if `full` is not the run with the boundary."""
    history = full.messages[: at if full_step is None else min(at, full_step)]
    return Pair(
        id=digest([full.id, at, policy, compressed_id, render(full_action or {})], 8),
        task=full.task,
        evidence=evidence,
        cause=cause,
        policy=policy,
        at=at,
        goal=goal_of(history),
        lost=list(lost),
        full=Side(
            trajectory=full.id,
            context=_sources(full.messages, lost) if lost else _span(history, full_action or {}),
            action=excerpt(render(full_action or {}), ACTION_CHARS),
        ),
        compressed=Side(
            trajectory=compressed_id,
            step=compressed_step,
            context=note,
            action=excerpt(render(compressed_action or {}), ACTION_CHARS),
        ),
    )


def goal_of(history: Sequence[Message]) -> str:
    """Give the user's first request and, if there is a later one, the latest."""
    requests = user_requests(history)
    return "\n".join(excerpt(text, GOAL_CHARS // 2) for text in [*requests[:1], *requests[1:][-1:]])


def excerpt(text: str, chars: int) -> str:
    """Shorten a text to its start and its end."""
    return text if len(text) <= chars else f"{text[: chars * 2 // 3]} … {text[-(chars // 3) :]}"


def _sources(messages: Sequence[Message], lost: Sequence[Need]) -> str:
    """Give the words around each lost value, one line for each message that held any."""
    lines: dict[int, str] = {}
    for need in lost:
        text = render(messages[need.source])
        start = max(find(text, need.value) - AROUND_VALUE_CHARS, 0)
        end = start + 2 * AROUND_VALUE_CHARS + len(need.value)
        around = f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
        lines.setdefault(need.source, f"{need.tool or messages[need.source]['role']}: {around}")
    return "\n".join(list(lines.values())[:MAX_SOURCES])


def _span(messages: Sequence[Message], action: Message) -> str:
    """Give the messages that share the rarest words with the right action, where no value was lost."""
    tools = {result.position: result.call.tool for result in observations(messages)}
    lines = {
        position: f"{tools.get(position, message['role'])}: {excerpt(render(message), ACTION_CHARS)}"
        for position, message in enumerate(messages)
        if message["role"] not in ("system", "developer")
    }
    relevance = dict.fromkeys(lines, 0.0)
    for word in set(render(action).lower().replace('"', " ").split()):
        holders = [position for position, line in lines.items() if word in line.lower()]
        for position in holders:
            relevance[position] += 1 / len(holders)
    chosen, room = [], SOURCE_CHARS
    for position in sorted(lines, key=lambda position: (-round(relevance[position], 6), -position)):
        if len(lines[position]) <= room:
            chosen.append(position)
            room -= len(lines[position])
    return "\n".join(lines[position] for position in sorted(chosen))
