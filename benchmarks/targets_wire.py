"""A scripted reply, streamed in each of the three wire formats that coding agents speak."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from tests.model_server import Raw

Event = dict[str, Any]
TEXT = "<summary>The work so far is noted.</summary>"
TOOL = "no_such_tool"
"""Calling it runs nothing, and still makes the agent take another turn."""


def streamed(events: Iterable[Event]) -> Raw:
    named = ((f"event: {event['type']}\n" if "type" in event else "", event) for event in events)
    body = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in named)
    return Raw(body=body, headers={"Content-Type": "text/event-stream"})


def chat(call_id: str, tokens: int) -> Iterator[Event]:
    call = {"index": 0, "id": call_id, "type": "function", "function": {"name": TOOL, "arguments": "{}"}}
    delta = {"tool_calls": [call]} if call_id else {"content": TEXT}
    yield {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {
        "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call_id else "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1},
    }


def responses(call_id: str, tokens: int) -> Iterator[Event]:
    call = {"type": "function_call", "call_id": call_id, "name": TOOL, "arguments": "{}"}
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": call if call_id else message}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


def anthropic(call_id: str, tokens: int) -> Iterator[Event]:
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "m", "content": []}
    call = {"type": "tool_use", "id": call_id, "name": TOOL, "input": {}}
    block = call if call_id else {"type": "text", "text": ""}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    if not call_id:
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": TEXT}}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call_id else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}
