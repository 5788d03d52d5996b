"""One logged item, in any library's spelling, as plain OpenAI chat messages with string content."""

import json
from typing import Any

from acon.trajectory.messages import Message, ToolSchema, tool_call
from acon.trajectory.shapes import as_chat

Row = dict[str, Any]

ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    **dict.fromkeys(("human", "customer"), "user"),
    **dict.fromkeys(("ai", "model", "agent", "gpt", "bot"), "assistant"),
    **dict.fromkeys(("function", "tool_result", "toolresult", "observation", "ipython"), "tool"),
}
RESPONSES_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")


def is_item(item: Any) -> bool:
    """Whether a value is a message, or a Responses call or output."""
    if not isinstance(item, dict):
        return False
    item = _from_langchain(item)
    said = any(key in item for key in ("content", "tool_calls", "parts", "function_call"))
    return (isinstance(item.get("role"), str) and said) or item.get("type") in RESPONSES_ITEMS


def shape_of(items: list[Row]) -> str:
    """The name of the format that a list of items is in."""
    for item in items:
        content = item.get("content")
        kinds = [b.get("type") for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        if item.get("type") in RESPONSES_ITEMS or "input_text" in kinds or "output_text" in kinds:
            return "openai-responses"
        if "tool_use" in kinds or "thinking" in kinds:
            return "anthropic-messages"
        if _from_langchain(item) is not item:
            return "langchain"
    return "openai-chat"


def messages_of(item: Row) -> list[Message]:
    """One logged item as chat messages that hold only what the model saw. `Run` places unknown roles."""
    item = _from_langchain(item)
    if "role" in item:
        role = str(item["role"])
        item = {**item, "role": ROLES.get(role.lower(), role)}
        if isinstance(item.get("parts"), list) and not item.get("content"):
            item["content"] = [_block(part) for part in item["parts"]]
        elif item["role"] == "tool" and _is_data(item.get("content")):
            item["content"] = as_text(item["content"])
        if item.get("tool_calls") and isinstance(item.get("content"), list):
            # LangChain keeps a call both as a block and in `tool_calls`.
            item["content"] = [b for b in item["content"] if not _is_call_block(b)]
    return [_plain(message) for message in as_chat(item)]


def as_text(value: Any) -> str:
    """A string as it is, None as an empty string, and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def decoded(value: Any) -> Any:
    """What a string holds, however many times it was encoded as JSON."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def tool_schemas(tools: Any) -> list[ToolSchema]:
    """Logged tool definitions of any API, in the OpenAI chat shape."""
    tools = decoded(tools)
    schemas = []
    for tool in map(decoded, tools if isinstance(tools, list) else ()):
        if isinstance(tool, dict) and isinstance(tool.get("function"), dict):
            schemas.append({"type": "function", "function": tool["function"]})
        elif isinstance(tool, dict) and "name" in tool:
            parameters = decoded(tool.get("parameters") or tool.get("input_schema")) or {"type": "object"}
            described = {"name": tool["name"], "description": tool.get("description") or ""}
            schemas.append({"type": "function", "function": {**described, "parameters": parameters}})
    return schemas


def _plain(item: Row) -> Message:
    message: Message = {"role": item["role"], "content": as_text(item.get("content"))}
    if item["role"] == "assistant":
        extra = item.get("additional_kwargs") or {}
        legacy = item.get("function_call") or extra.get("function_call")
        calls = decoded(item.get("tool_calls")) or extra.get("tool_calls") or ([legacy] if legacy else [])
        if calls:
            message["tool_calls"] = [_call(call) for call in calls]
        message["content"] = message["content"] or as_text(item.get("refusal"))
    elif item["role"] not in ("system", "developer", "user"):
        message["tool_call_id"] = as_text(item.get("tool_call_id"))
        if item.get("name"):
            message["name"] = as_text(item["name"])
    return message


def _call(call: Row) -> Row:
    function = call.get("function") or call.get("custom") or call
    spellings = (function.get(key) for key in ("arguments", "args", "input"))
    arguments: Any = next((found for found in spellings if found is not None), {})
    return tool_call(as_text(call.get("id")), as_text(function.get("name")), arguments)


def _is_call_block(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("tool_use", "tool_call", "function_call")


def _is_data(content: Any) -> bool:
    """Whether a list is a tool's own JSON result rather than content blocks."""
    blocks = ("text", "input_text", "output_text", "tool_result", "image", "image_url")
    return isinstance(content, list) and not any(
        isinstance(block, dict) and block.get("type") in blocks for block in content
    )


def _from_langchain(item: Row) -> Row:
    if "role" in item:
        return item
    if "lc" in item and isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list):
        kind = "".join(map(str, item["id"][-1:])).removesuffix("Chunk").removesuffix("Message")
        return {"role": kind, "content": "", **item["kwargs"]}
    if isinstance(kind_name := item.get("type"), str) and kind_name in ROLES:
        body = item["data"] if isinstance(item.get("data"), dict) else item
        return {**body, "role": kind_name} if "content" in body else item
    return item


def _block(part: Any) -> Any:
    """An OpenTelemetry message part as the Anthropic block that means the same."""
    if not isinstance(part, dict):
        return part
    kind = part.get("type", "text")
    if kind == "tool_call":
        return {**part, "type": "tool_use", "input": part.get("arguments")}
    if kind == "tool_call_response":
        result = as_text(part.get("response", part.get("result")))
        return {"type": "tool_result", "tool_use_id": part.get("id"), "content": result}
    return {
        "type": "thinking" if kind == "reasoning" else kind,
        "text": part.get("content", part.get("text")),
    }
