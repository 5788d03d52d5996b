"""OpenAI Chat Completions."""

import json
import time
import uuid
from typing import Any

from pydantic import BaseModel, Field

from acon.trajectory.messages import Message, calls_of, text_of, tool_call
from acon.trajectory.protocols.interface import Body, Completion, WireProtocol


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _Part(BaseModel):
    type: str
    text: str | None = None


class _Message(BaseModel):
    role: str
    content: str | list[_Part] | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


class _Request(BaseModel):
    messages: list[_Message] = Field(min_length=1)
    tools: list[dict[str, Any]] | None = None
    max_tokens: int | None = Field(None, strict=True)
    max_completion_tokens: int | None = Field(None, strict=True)


class ChatCompletions(WireProtocol):
    """The protocol whose shape acon uses inside, so that a request needs no conversion."""

    name = "Chat Completions"
    path = "/chat/completions"
    request_schema = _Request
    provider = "openai"
    last_event = b"[DONE]"

    def to_chat(self, body: Body) -> Body:
        return body

    def write_reply(self, reply: Completion, request: Body) -> Body | list[Body | str]:
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time())}
        head["model"] = request.get("model", "")
        usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
        usage["total_tokens"] = sum(usage.values())
        if not request.get("stream"):
            choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish}
            return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        delta = dict(reply.message)
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        chunks: list[Body] = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]},
        ]
        if isinstance(options := request.get("stream_options"), dict) and options.get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        return [*({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks), "[DONE]"]

    def write_error(self, status: int, message: str, code: str | None) -> Body:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def read_reply(self, data: bytes) -> Message | None:
        try:
            if data.lstrip().startswith(b"{"):
                return dict(json.loads(data)["choices"][0]["message"])
            events = [line[5:].strip() for line in data.splitlines() if line.startswith(b"data:")]
            chunks = [json.loads(event) for event in events if event != self.last_event]
            choices = [choice for chunk in chunks for choice in chunk["choices"] if not choice.get("index")]
            is_whole = any(choice.get("finish_reason") for choice in choices)
            return _join_deltas([choice.get("delta") or {} for choice in choices]) if is_whole else None
        except (ValueError, LookupError, TypeError):
            return None


def comparable(message: Message) -> object:
    """Reduce a message to its role, text and calls. Clients add and drop the rest, such as cache marks."""
    calls = [(call.tool, call.arguments) for call in calls_of(message)]
    return message.get("role"), text_of(message).strip(), calls


def _join_deltas(deltas: list[Message]) -> Message:
    calls: dict[int, dict[str, Any]] = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls") or ()):
        given = part.get("function") or {}
        opened = tool_call(part.get("id", ""), given.get("name", ""), "")
        call = calls.setdefault(part.get("index", len(calls)), opened)
        call["function"]["arguments"] += given.get("arguments") or ""
    message = {"role": "assistant", "content": "".join(d.get("content") or "" for d in deltas) or None}
    return {**message, "tool_calls": [*calls.values()]} if calls else message
