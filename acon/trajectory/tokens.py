"""The one token counter. It needs no vocabulary, and estimates what `o200k_base` would count."""

import json
from collections.abc import Sequence
from typing import Any

from acon.trajectory.messages import Message, ToolSchema

MESSAGE_TOKENS = 4
MEDIA_TOKENS = 1000
"""Providers charge for an image by its pixels, whatever the length of its encoding."""
MEDIA = frozenset(
    ["image", "image_url", "input_image", "computer_screenshot", "input_audio", "file", "input_file"]
)
# Ids, signatures and encrypted reasoning are long, and are not read as text.
UNREAD = frozenset(
    ["type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "cache_control", "signature", "data"]
)
READ = ("content", "tool_calls", "function_call", "reasoning_content")


def count_text(text: str) -> int:
    return len(text) * 2 // 7 + 1


def count_message(message: Message) -> int:
    """A message or item of any of the three shapes."""
    return count_content(*content_of(message))


def count_request(messages: Sequence[Message], tools: Sequence[ToolSchema] | None = None) -> int:
    schemas = count_text(json.dumps(tools, ensure_ascii=False, default=str)) if tools else 0
    return sum(map(count_message, messages)) + schemas


def count_content(text: str, media: int) -> int:
    return count_text(text) + media * MEDIA_TOKENS + MESSAGE_TOKENS


def content_of(message: Message) -> tuple[str, int]:
    """All the text that a model reads in a message, and how many images and files."""
    texts: list[str] = []
    media = 0
    for part in map(message.get, READ) if "role" in message else [message]:
        if part:
            media += _gather(part, texts)
    return "\n".join(texts), media


def _gather(part: Any, texts: list[str]) -> int:
    media = 0
    if isinstance(part, str):
        texts.append(part)
    elif isinstance(part, list):
        for inner in part:
            media += _gather(inner, texts)
    elif isinstance(part, dict):
        kind = str(part.get("type"))
        if kind in MEDIA or kind == "base64":
            return 1
        for key, inner in part.items():
            if key == "input" and isinstance(inner, dict):
                texts.append(json.dumps(inner, ensure_ascii=False, default=str))
            elif (key not in UNREAD and key != "encrypted_content") or (key, kind) == ("data", "text"):
                media += _gather(inner, texts)
    elif part is not None:
        texts.append(str(part))
    return media
