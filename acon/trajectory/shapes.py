"""Anthropic messages and OpenAI Responses items, seen as OpenAI chat messages."""

import json
from typing import Any

from acon.trajectory.messages import Message, kind_of, tool_call

TEXT_BLOCKS = ("text", "input_text", "output_text")
THINKING_BLOCKS = ("thinking", "redacted_thinking")
HOLDS_TEXT = dict.fromkeys(("compaction", "mcp_tool_result", "search_result"), "content") | {
    "refusal": "refusal"
}
ARGUMENTS = ("arguments", "input", "action", "operation")


def as_chat(item: Message) -> list[Message]:
    """A chat, Anthropic or Responses item as chat messages. Thinking is left out, and media is only named."""
    if "role" not in item:
        return _from_responses(item)
    content = item.get("content")
    if not isinstance(content, list):
        return [item]
    results = [_result(b.get("tool_use_id"), b.get("content")) for b in blocks(item, "tool_result")]
    message = {**item, "content": flatten(content)}
    if calls := blocks(item, "tool_use"):
        message["tool_calls"] = [tool_call(c.get("id", ""), c.get("name", ""), c.get("input")) for c in calls]
    return results if results and not message["content"] else [*results, message]


def blocks(item: Message, *kinds: str) -> list[Message]:
    """The content blocks of an item that are of the given types."""
    content = item.get("content")
    return [block for block in content if kind_of(block) in kinds] if isinstance(content, list) else []


def call_id_of(item: Message) -> Any:
    """The call id of a Responses call or output. One kind of output holds it in its own `id`."""
    is_own = "call_id" not in item and kind_of(item) == "local_shell_call_output"
    return item.get("id" if is_own else "call_id")


def flatten(content: Any) -> str:
    """The text of a string or a list of blocks."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    return "\n".join(filter(None, map(_block_text, content)))


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return str(block)
    kind, source = block.get("type"), block.get("source")
    if kind in TEXT_BLOCKS or (kind is None and "text" in block):
        return str(block.get("text") or "")
    if kind is None:
        # Such as the output of the built-in shell tool.
        return json.dumps(block, ensure_ascii=False, default=str)
    if kind == "document" and isinstance(source, dict) and kind_of(source) in ("text", "content"):
        return flatten(source.get("data", source.get("content")))
    if field := HOLDS_TEXT.get(kind_of(block)):
        return flatten(block.get(field))
    return "" if kind in (*THINKING_BLOCKS, "tool_use", "tool_result") else f"[{kind}]"


def _from_responses(item: Message) -> list[Message]:
    kind = kind_of(item)
    if kind.endswith("_output"):
        return [_result(call_id_of(item), item.get("output", item.get("result")))]
    if kind.endswith("_call") and "call_id" in item:
        arguments: Any = next((item[key] for key in ARGUMENTS if key in item), {})
        call = tool_call(item["call_id"], item.get("name") or kind.removesuffix("_call"), arguments)
        return [{"role": "assistant", "content": None, "tool_calls": [call]}]
    if kind == "mcp_call":
        said = f"{item.get('name')}({item.get('arguments')}) gave: {item.get('output') or item.get('error')}"
        return [{"role": "assistant", "content": said}]
    return []


def _result(call_id: Any, content: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": flatten(content)}
