"""Reading messages in the OpenAI chat shape, which is the one shape used inside acon."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

Message = dict[str, Any]
ToolSchema = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")


class Call(NamedTuple):
    """One tool call of an assistant message."""

    id: str
    tool: str
    arguments: Any
    """Parsed JSON, or the text itself where it is not JSON."""


class Observation(NamedTuple):
    """A tool result, with the call that it answers and its position among the messages."""

    position: int
    call: Call
    text: str


def parse_json(text: str) -> Any:
    """The object or array that `text` holds, or else `text`."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def kind_of(part: Any) -> str:
    """The `type` of a block or an item, or nothing."""
    return str(part.get("type", "")) if isinstance(part, dict) else ""


def text_of(message: Message) -> str:
    """The text of a message's content, without its calls or media."""
    content = message.get("content")
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)


def calls_of(message: Message) -> list[Call]:
    """The tool calls of a message."""
    calls = []
    for call in message.get("tool_calls") or ():
        function = call.get("function") or call.get("custom") or {}
        arguments = function.get("arguments", function.get("input")) or {}
        parsed = parse_json(arguments) if isinstance(arguments, str) else arguments
        calls.append(Call(call.get("id") or "", function.get("name") or "", parsed))
    return calls


def tool_call(call_id: str, tool: str, arguments: Any) -> dict[str, Any]:
    """One item of an assistant message's `tool_calls`."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": tool, "arguments": text}}


def render(message: Message) -> str:
    """The text and calls of a message, as a person or a model would read them."""
    calls = (f"{call.tool}({json.dumps(call.arguments, ensure_ascii=False)})" for call in calls_of(message))
    return "\n".join(filter(None, [text_of(message), *calls]))


SHELL = "shell"
"""The tool name of an action that an agent writes as a fenced block instead of a call."""


def actions_of(message: Message) -> list[Call]:
    """What an assistant message does: its calls, or else the one fenced command it ends on."""
    if message.get("role") != "assistant":
        return []
    if calls := calls_of(message):
        return calls
    text = text_of(message).rstrip()
    before, fence, block = text.removesuffix("```").rpartition("```")
    language, _, command = block.partition("\n")
    is_command = language.strip() in ("bash", "sh", "shell", "mswea_bash_command", "")
    if text.endswith("```") and fence and is_command and before.count("```") % 2 == 0:
        return [Call("", SHELL, {"command": command.strip()})]
    return []


# How agents that make no tool calls mark the `user` message that holds a result. Cline also names the tool.
_RESULT_MARK = re.compile(
    r"\s*(?:\[(?P<tool>\w+)[^\n]{0,500}\] Result:|observation\b[^\n:]{0,20}:"
    r"|(?:tool|function|command|execution|code|api)[ _](?:result|output|response)s?\b[^\n:]{0,60}:"
    r"|<(?:tool_(?:result|output|response)|function_results?|observation|returncode|output|result)\b)",
    re.IGNORECASE,
)


def has_results_in_user_messages(messages: Sequence[Message]) -> bool:
    """Whether the agent's harness sends tool results as `user` messages.

    This is decided once for a conversation: it has no `tool` message, and most of the `user` messages that
    follow a reply answer an action or are marked as a result. One message alone could be a person's.
    """
    if any(message.get("role") == "tool" for message in messages):
        return False
    answers = [
        bool(actions_of(reply) or _RESULT_MARK.match(text_of(message)))
        for reply, message in pairwise(messages)
        if (reply.get("role"), message.get("role")) == ("assistant", "user")
    ]
    return 2 * sum(answers) > len(answers)


def observations(messages: Sequence[Message]) -> Iterator[Observation]:
    """Each tool result with its call, including results that arrive as `user` messages."""
    in_user_messages = has_results_in_user_messages(messages)
    waiting: list[Call] = []
    for position, message in enumerate(messages):
        role = message.get("role")
        if role == "assistant":
            # Ids repeat within real runs, so only the latest calls can be answered.
            waiting = actions_of(message)
        elif role == "tool":
            unknown = Call("", message.get("name") or "tool", {})
            named = (call for call in waiting if call.id == message.get("tool_call_id"))
            call = next(named, waiting[0] if waiting else unknown)
            if call in waiting:
                waiting.remove(call)
            yield Observation(position, call, text_of(message))
        elif role == "user" and in_user_messages:
            text = text_of(message)
            if waiting:
                yield Observation(position, waiting.pop(0), text)
            elif position and (mark := _RESULT_MARK.match(text)):
                yield Observation(position, Call("", mark["tool"] or "tool", {}), text)
