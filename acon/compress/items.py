"""Looking into, and editing, one item of any of the three shapes without changing its shape."""

from collections.abc import Sequence
from typing import Any

from acon.errors import AconError
from acon.trajectory.messages import SYSTEM_ROLES, Message, kind_of
from acon.trajectory.shapes import TEXT_BLOCKS, THINKING_BLOCKS, blocks

ROLES = ("user", "assistant", "tool", "function", *SYSTEM_ROLES)
STANDING_ITEMS = ("compaction", "configuration_update")
"""Responses items that hold for the rest of a conversation, and that no summary can stand in for."""
OWN_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")


def as_dict(item: Any) -> Message:
    """An item as plain data, since agents append their SDK's objects. Raises AconError for another shape."""
    message = _dumped(item)
    if shape := _foreign_shape(message):
        raise AconError(
            f"The compressor cannot read {shape}. Convert the history to OpenAI chat messages, "
            "OpenAI Responses items or Anthropic messages."
        )
    for key in ("content", "tool_calls"):
        parts = message.get(key)
        if isinstance(parts, tuple) or (
            isinstance(parts, list) and not all(isinstance(p, dict) for p in parts)
        ):
            dumped = [part if isinstance(part, str) and key == "content" else _dumped(part) for part in parts]
            message = {**message, key: dumped}
    if (calls := message.get("tool_calls")) and not (
        isinstance(calls, list) and all(isinstance(call.get("function") or {}, dict) for call in calls)
    ):
        raise AconError('`tool_calls` is a list such as [{"id": ..., "function": {"name": ...}}].')
    if "role" not in message and "type" not in message and "id" not in message:
        raise AconError(
            f"A message needs a role, and this one has only {', '.join(map(str, message)) or 'braces'}."
        )
    return message


def is_instruction(item: Message) -> bool:
    """Whether an item is a system or developer message, or holds for the rest of the run as they do."""
    return item.get("role") in SYSTEM_ROLES or item.get("type") in STANDING_ITEMS


def is_output(item: Message) -> bool:
    """Whether an item is the Responses output of a call."""
    return kind_of(item).endswith("_output")


def is_reply(item: Message) -> bool:
    """Whether the agent's model wrote an item."""
    role = item.get("role")
    return role == "assistant" or (role is None and not is_output(item) and not is_instruction(item))


def with_results(item: Message, texts: Sequence[str | None]) -> Message:
    """The item with new text for each of its tool results. None leaves one as it is."""
    if not blocks(item, "tool_result"):
        return _with_text(item, "content" if "role" in item else "output", texts[0])
    remaining = iter(texts)
    content = [
        _with_text(block, "content", next(remaining)) if kind_of(block) == "tool_result" else block
        for block in item["content"]
    ]
    return {**item, "content": content}


def without_thinking(item: Message) -> Message:
    """Signed blocks are bound to all that came before them, so they go whole or stay whole."""
    if item.get("thinking_blocks"):
        item = {key: part for key, part in item.items() if key != "thinking_blocks"}
    if not blocks(item, *THINKING_BLOCKS):
        return item
    rest = [block for block in item["content"] if kind_of(block) not in THINKING_BLOCKS]
    return {**item, "content": rest or "[thinking]"}


def without_citations(item: Message) -> Message:
    """Anthropic refuses a citation whose document or search result is no longer in the request."""
    if not (cited := [block for block in blocks(item, "text") if block.get("citations")]):
        return item
    content = [
        {key: part for key, part in block.items() if key != "citations"} if block in cited else block
        for block in item["content"]
    ]
    return {**item, "content": content}


def _foreign_shape(message: Message) -> str:
    """The name of a message's shape, if it is none of the three that the compressor knows."""
    role, content = message.get("role"), message.get("content")
    if "parts" in message and content is None:
        return "messages with `parts`, as Gemini, the Vercel AI SDK and Pydantic AI have them"
    if role is None:
        is_langchain = message.get("type") in ("human", "ai", "system", "tool", "constructor")
        return "LangChain's messages, except through acon.ship.langchain" if is_langchain else ""
    if role not in ROLES:
        return f"a message with the role {role!r}"
    for block in (block for block in content if isinstance(block, dict)) if isinstance(content, list) else ():
        if "toolUse" in block or "toolResult" in block:
            return "Bedrock Converse messages"
        if block.get("type") in ("tool-call", "tool-result"):
            return "Vercel AI SDK messages"
        if block.get("type") == "toolCall" or "functionCall" in block or "functionResponse" in block:
            return "tool calls in pi's or Gemini's blocks"
    return ""


def _dumped(part: Any) -> Message:
    if isinstance(part, dict):
        return part
    if not hasattr(part, "model_dump"):
        raise AconError(f"Messages, blocks and calls are dicts, and one of these is a {type(part).__name__}.")
    return dict(part.model_dump(exclude_none=True))


def _with_text(holder: Message, key: str, text: str | None) -> Message:
    old = holder.get(key)
    # The result of a built-in tool, such as a screenshot, has no text form that the API accepts.
    is_built_in = key == "output" and not isinstance(old, str) and kind_of(holder) not in OWN_TOOL_RESULTS
    if text is None or is_built_in:
        return holder
    if not isinstance(old, list):
        return {**holder, key: text}
    kind = next((kind_of(block) for block in old if kind_of(block) in TEXT_BLOCKS), None)
    # Without its marker, the agent would pay for the whole request again at the next step.
    markers = [block["cache_control"] for block in old if kind_of(block) and block.get("cache_control")]
    if markers:
        return {**holder, key: [{"type": kind or "text", "text": text, "cache_control": markers[-1]}]}
    return {**holder, key: [{"type": kind, "text": text}] if kind else text}
