"""Tool calls as plain JSON text, for local models. Many chat templates silently drop real ones."""

import json
from dataclasses import replace
from typing import Any

from acon.models.reply import Backend, Reply, Request
from acon.trajectory.messages import Message, ToolSchema, calls_of, parse_json, text_of, tool_call

TOOL_LIST = 'Reply with {{"tool": NAME, "arguments": {{...}}}} to call a tool{or_say}. The tools:\n{tools}'
OR_SAY = ', or with {"say": TEXT} to speak'


def send(backend: Backend, request: Request) -> Reply:
    body = {name: value for name, value in request.items() if name not in ("tools", "tool_choice")}
    body["messages"] = list(map(_spelled, request["messages"]))
    choice = request.get("tool_choice", "auto")
    if not request.get("tools") or choice == "none":
        return backend(body)
    functions = [tool["function"] for tool in request["tools"]]
    if isinstance(choice, dict):
        functions = [function for function in functions if function["name"] == choice["function"]["name"]]
    shapes = [_shape(tool={"const": f["name"]}, arguments=f.get("parameters") or {}) for f in functions]
    shapes += [_shape(say={"type": "string"})] if choice == "auto" else []
    body["response_format"] = {"type": "json_schema", "json_schema": {"schema": {"anyOf": shapes}}}
    body["messages"] = _with_tools(body["messages"], functions, may_speak=choice == "auto")
    reply = backend(body)
    if not isinstance(answer := parse_json(text_of(reply.message)), dict):
        return reply
    if "say" in answer:
        return replace(reply, message={"role": "assistant", "content": answer["say"]})
    call = tool_call(f"call_{len(request['messages'])}", answer["tool"], answer["arguments"])
    return replace(
        reply, message={"role": "assistant", "content": None, "tool_calls": [call]}, finish="tool_calls"
    )


def _spelled(message: Message) -> Message:
    calls = (
        json.dumps({"tool": c.tool, "arguments": c.arguments}, ensure_ascii=False) for c in calls_of(message)
    )
    role = {"tool": "user", "developer": "system"}.get(message["role"], message["role"])
    return {"role": role, "content": "\n".join(filter(None, [text_of(message), *calls]))}


def _with_tools(messages: list[Message], functions: list[ToolSchema], *, may_speak: bool) -> list[Message]:
    tools = "\n".join(json.dumps(function, ensure_ascii=False) for function in functions)
    listing = TOOL_LIST.format(or_say=OR_SAY * may_speak, tools=tools)
    if messages and messages[0]["role"] == "system":
        return [{"role": "system", "content": f"{listing}\n\n{messages[0]['content']}"}, *messages[1:]]
    return [{"role": "system", "content": listing}, *messages]


def _shape(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
