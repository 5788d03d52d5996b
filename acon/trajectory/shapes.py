"""Anthropic messages and OpenAI Responses items, seen as OpenAI chat messages."""

from collections.abc import Iterable
from typing import Any

from acon.trajectory.messages import Message, tool_call

TEXT_BLOCKS = ("text", "input_text", "output_text")
CALL_BLOCKS = ("tool_use",)
THINKING_BLOCKS = ("thinking", "redacted_thinking")


def as_chat(item: Message) -> list[Message]:
    """One item of any of the three shapes. Thinking is left out, and media is named, not carried."""
    if "role" not in item:
        return _from_responses(item)
    content = item.get("content")
    if not isinstance(content, list):
        return [item]
    blocks = [block for block in content if isinstance(block, dict)]
    results = [
        _result(block.get("tool_use_id"), block.get("content"))
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    message = {**item, "content": flatten(content)}
    if calls := [block for block in blocks if block.get("type") in CALL_BLOCKS]:
        message["tool_calls"] = [tool_call(c.get("id", ""), c.get("name", ""), c.get("input")) for c in calls]
    return results if results and not message["content"] else [*results, message]


def to_chat(items: Iterable[Message]) -> list[Message]:
    """A whole conversation, with the items of one reply joined into one assistant message."""
    messages: list[Message] = []
    for item in items:
        for message in as_chat(item):
            if "role" not in item and messages and message["role"] == messages[-1]["role"] == "assistant":
                calls = [*(messages[-1].get("tool_calls") or ()), *message["tool_calls"]]
                messages[-1] = {**messages[-1], "tool_calls": calls}
            else:
                messages.append(message)
    return messages


def flatten(content: Any) -> str:
    """The text of a string or a list of blocks."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    return "\n".join(filter(None, map(_block_text, content)))


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return str(block)
    kind = block.get("type", "text")
    if kind in TEXT_BLOCKS:
        return str(block.get("text") or "")
    return "" if kind in (*CALL_BLOCKS, *THINKING_BLOCKS, "tool_result") else f"[{kind}]"


def _from_responses(item: Message) -> list[Message]:
    kind = str(item.get("type"))
    if kind.endswith("_output"):
        return [_result(item.get("call_id"), item.get("output"))]
    if kind.endswith("_call") and "call_id" in item:
        arguments = item.get("arguments", item.get("input", item.get("action", {})))
        call = tool_call(item["call_id"], item.get("name") or kind.removesuffix("_call"), arguments)
        return [{"role": "assistant", "content": None, "tool_calls": [call]}]
    return []


def _result(call_id: Any, content: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": flatten(content)}
