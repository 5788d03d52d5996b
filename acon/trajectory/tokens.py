"""The one token counter. It needs no vocabulary, and estimates what `o200k_base` would count."""

import json
import math
import string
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
PLAIN = frozenset(["role", "content", "name", "tool_call_id"])
PAYLOADS = frozenset(["content", "input", "arguments", "action", "output"])
READ = ("content", "tool_calls", "function_call", "reasoning_content")

# A tokenizer first splits text where the kind of character changes, so each kind gets a bit of its own.
_KINDS = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation, "\n")
_BITS = bytes(sum(1 << bit for bit, kind in enumerate(_KINDS) if chr(byte) in kind) for byte in range(256))
_DENSE = b"0123456789\n"
_NARROW = bytes(range(0xE0))

LONGEST_WORD = 40
MOST_COUNTED = 100_000
_counted: dict[int, int] = {}


def count_text(text: str) -> int:
    """The weights are a least-squares fit on prose in eight languages, JSON and code."""
    data = text.encode(errors="replace")
    kinds = int.from_bytes(data.translate(_BITS))
    # Each run of one kind turns its bit on once and off once.
    runs = (kinds ^ (kinds << 8)).bit_count() // 2
    tokens = 0.7 * runs + 0.05 * len(data) + 0.39 * (len(data) - len(data.translate(None, _DENSE)))
    if extra_bytes := len(data) - len(text):
        tokens += 0.18 * extra_bytes + 0.22 * len(data.translate(None, _NARROW))
    if len(data) > LONGEST_WORD * runs:
        # Letters that run on and on, as in a gene sequence, are not words that a vocabulary holds.
        tokens += 0.25 * (len(data) - len(data.translate(None, string.ascii_letters.encode())))
    return math.ceil(tokens)


def count_message(message: Message) -> int:
    """A message or item of any of the three shapes."""
    return count_content(*content_of(message))


def count_request(messages: Sequence[Message], tools: Sequence[ToolSchema] | None = None) -> int:
    schemas = count_text(json.dumps(tools, ensure_ascii=False, default=str)) if tools else 0
    return sum(map(count_message, messages)) + schemas


def count_content(text: str, media: int) -> int:
    # An agent sends the same messages at every step. Only their hashes are held, not their text.
    if (tokens := _counted.get(key := hash(text))) is None:
        if len(_counted) >= MOST_COUNTED:
            _counted.clear()
        tokens = _counted[key] = count_text(text)
    return tokens + media * MEDIA_TOKENS + MESSAGE_TOKENS


def content_of(message: Message) -> tuple[str, int]:
    """All the text that a model reads in a message, and how many images and files."""
    # Most messages are plain text, and every call to the compressor reads them all.
    if isinstance(text := message.get("content"), str) and message.keys() <= PLAIN:
        return text, 0
    texts: list[str] = []
    media = _gather(
        {key: message[key] for key in READ if message.get(key)} if "role" in message else message, texts
    )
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
            if key in PAYLOADS and isinstance(inner, dict) and inner.get("type") != "computer_screenshot":
                texts.append(json.dumps(inner, ensure_ascii=False, default=str))
            elif (key not in UNREAD and key != "encrypted_content") or (key, kind) == ("data", "text"):
                media += _gather(inner, texts)
    elif part is not None:
        texts.append(str(part))
    return media
