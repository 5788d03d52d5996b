"""The one token counter. It needs no vocabulary, and estimates what `o200k_base` would count."""

import json
import math
import re
import string
from collections.abc import Sequence
from typing import Any

from acon.trajectory.messages import Message, ToolSchema, kind_of

MESSAGE_TOKENS = 4
MEDIA_TOKENS = 1000
"""Providers charge for an image by its pixels, whatever the length of its encoding."""
MEDIA = frozenset(
    """audio audio_url computer_screenshot file image image_generation_call image_url input_audio input_file
    input_image input_video video video_url""".split()  # noqa: SIM905
)
MEDIA_SOURCES = ("base64", "file", "url")
HOLDS_MEDIA = ("computer_screenshot", "document", "web_fetch_result")
# Ids, signatures and encrypted reasoning are long, and are not read as text.
UNREAD = frozenset(
    """cache_control call_id data encrypted_content encrypted_index id role signature tool_call_id
    tool_use_id type""".split()  # noqa: SIM905
)
PLAIN = frozenset(["role", "content", "name", "tool_call_id"])
PAYLOADS = frozenset(["content", "input", "arguments", "action", "output"])
READ = ("content", "tool_calls", "function_call", "reasoning_content", "tools")

# A tokenizer first splits text where the kind of character changes, so each kind gets a bit of its own.
_KINDS = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation, "\n")
_BITS = bytes(sum(1 << bit for bit, kind in enumerate(_KINDS) if chr(byte) in kind) for byte in range(256))
_DENSE = b"0123456789\n"
_NARROW = bytes(range(0xE0))
# A byte that is not among these opens a Greek, Hebrew, Arabic or Han character.
_USUAL = bytes(set(range(256)) - {0xCE, 0xCF, *range(0xD6, 0xDC), *range(0xE4, 0xEA)})
_NOT_HAN = re.compile("[^\u4e00-\u9fff]+")
_GREEK_HEBREW_ARABIC = re.compile("[\u0370-\u03ff\u0590-\u06ff]{2,}")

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
        if data.translate(None, _USUAL):
            tokens += _for_rarer_scripts(text)
    if len(data) > LONGEST_WORD * runs:
        # Letters that run on and on, as in a gene sequence, are not words that a vocabulary holds.
        tokens += 0.25 * (len(data) - len(data.translate(None, string.ascii_letters.encode())))
    return math.ceil(tokens)


def _for_rarer_scripts(text: str) -> float:
    """The vocabulary holds fewer words in these. Han characters that GB 2312 lacks are mostly traditional."""
    han = _NOT_HAN.sub("", text)
    traditional = len(han) - len(han.encode("gb2312", "ignore")) // 2
    return 0.75 * traditional + 0.13 * sum(map(len, _GREEK_HEBREW_ARABIC.findall(text)))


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
        kind = kind_of(part)
        if kind in MEDIA or kind_of(part.get("source")) in MEDIA_SOURCES:
            return 1
        for key, inner in part.items():
            if key in PAYLOADS and isinstance(inner, dict) and kind_of(inner) not in HOLDS_MEDIA:
                texts.append(json.dumps(inner, ensure_ascii=False, default=str))
            elif key not in UNREAD or (key, kind) == ("data", "text"):
                media += _gather(inner, texts)
    elif part is not None:
        texts.append(str(part))
    return media
