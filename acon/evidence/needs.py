"""The values that a run used after a boundary and could only have known from the compressed span."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acon.evidence.matching import holds
from acon.files import Record
from acon.trajectory.messages import Call, Message, ToolSchema, actions_of, observations, parse_json, render
from acon.trajectory.values import exact_values, fields_of

MAX_VALUE_CHARS = 80
MAX_VALUE_WORDS = 5
COMMAND_ARGUMENT = re.compile(r"command|cmd|code|script|query|keystrokes", re.IGNORECASE)


class Need(Record):
    value: str
    source: int
    """The last message of the span that held it."""
    tool: str = ""
    """The tool whose result that was, if it was one."""
    path: str = ""
    """Where in that result, if the value was a whole field."""
    used_at: int
    used_by: str
    """The tool that it was passed to."""
    argument: str


class Use(NamedTuple):
    position: int
    tool: str
    argument: str
    value: str


def find_needs(
    messages: Sequence[Message],
    tools: Sequence[ToolSchema],
    kept_from: int,
    at: int,
    until: int | None = None,
) -> list[Need]:
    """The needs of `messages[at:until]`, where all before `kept_from` but the system prompt is compressed."""
    uses = list(_uses(messages[:until], at))
    if not uses:
        return []
    texts = [render(message) for message in messages[:until]]
    fixed = [i for i in range(kept_from) if messages[i].get("role") in ("system", "developer")]
    always_known = "\n".join([json.dumps(list(tools)), *(texts[i] for i in fixed)])
    span = _Span(messages[:kept_from], texts)
    needs, seen = [], set()
    for use in uses:
        if use.value in seen:
            continue
        seen.add(use.value)
        first = next((i for i in range(kept_from, use.position) if holds(texts[i], use.value)), use.position)
        # If the agent is the first to say it after the boundary, it can only have come from the span.
        is_recalled = first >= at and messages[first].get("role") == "assistant"
        if is_recalled and not holds(always_known, use.value) and (need := span.need_for(use)):
            needs.append(need)
    return needs


def lost_needs(needs: Sequence[Need], context: Sequence[Message]) -> list[Need]:
    text = "\n".join(map(render, context))
    return [need for need in needs if not holds(text, need.value)]


class _Span:
    def __init__(self, messages: Sequence[Message], texts: list[str]) -> None:
        self._texts = texts[: len(messages)]
        results = list(observations(messages))
        self._tools = {result.position: result.call.tool for result in results}
        self._fields = {
            field.value: (result.position, field.path)
            for result in results
            for field in fields_of(parse_json(result.text.strip()))
        }

    def need_for(self, use: Use) -> Need | None:
        source, path = self._fields.get(use.value, (None, ""))
        # A plain word is a need only where a tool gave it as a field; in prose it may be chance.
        if source is None and next(exact_values(use.value), None):
            latest_first = reversed(range(len(self._texts)))
            source = next((i for i in latest_first if holds(self._texts[i], use.value)), None)
        if source is None:
            return None
        return Need(
            value=use.value,
            source=source,
            tool=self._tools.get(source, ""),
            path=path,
            used_at=use.position,
            used_by=use.tool,
            argument=use.argument,
        )


def _uses(messages: Sequence[Message], at: int) -> Iterator[Use]:
    for position, message in enumerate(messages[at:], at):
        for call in actions_of(message):
            yield from (Use(position, call.tool, *passed) for passed in _values_passed(call))


def _values_passed(call: Call) -> Iterator[tuple[str, str]]:
    for path, text in fields_of(call.arguments):
        argument, text = path.removeprefix("$").removeprefix("."), text.strip()
        is_command = COMMAND_ARGUMENT.fullmatch(argument.removesuffix("[*]")) is not None
        is_short = len(text) <= MAX_VALUE_CHARS and len(text.split()) <= MAX_VALUE_WORDS
        if is_short and not (is_command and " " in text):
            if len(text) > 2 and text not in ("true", "false"):
                yield argument, text
        else:
            # Prose, such as a thought, mentions ids that nothing depends on.
            yield from ((argument, value) for kind, value in exact_values(text) if is_command or kind != "id")
