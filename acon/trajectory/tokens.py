"""Counting the tokens that a provider reads in a request, with the `o200k_base` tokenizer."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from acon.trajectory.messages import Message, ToolSchema, kind_of
from acon.trajectory.pdf import count_pages, encoded_pdf
from acon.trajectory.tokenizer import tokenizer

MESSAGE_TOKENS = 4
MEDIA_TOKENS = 1000
"""Providers charge for an image by its pixels, whatever the length of its encoding."""
MEDIA_PER_PAGE = 2
"""Providers read a page of a PDF twice: as its text and as an image."""
MEDIA = frozenset(
    """audio audio_url computer_screenshot file image image_generation_call image_url input_audio input_file
    input_image input_video video video_url""".split()  # noqa: SIM905
)
MEDIA_SOURCES = ("base64", "file", "url")
HOLDS_MEDIA = ("computer_screenshot", "document", "web_fetch_result")
# Ids, signatures, encrypted reasoning and what a provider attaches to its reply are not read as text.
UNREAD = frozenset(
    """annotations cache_control call_id data encrypted_content encrypted_index extra_content extras format id
    index logprobs provider_data provider_specific_fields role signature thought_signature thoughtSignature
    tool_call_id tool_use_id type""".split()  # noqa: SIM905
)
PLAIN = frozenset(["role", "content", "name", "tool_call_id"])
PAYLOADS = frozenset(["content", "input", "arguments", "action", "output", "json"])
READ = ("content", "refusal", "tool_calls", "function_call", "tools")
REASONING = (
    "reasoning_content",
    "reasoning",
    "reasoning_text",
    "thinking",
    "reasoning_details",
    "thinking_blocks",
)
"""Gateways repeat one reasoning in several of these fields, so only the first that a message has is read."""

CHUNK = 8192
"""Longer text is counted in parts, since a very long run of one character overflows the tokenizer's stack."""
MOST_COUNTED = 100_000
_counted: dict[int, int] = {}


def count_text(text: str) -> int:
    """The tokens of a text: exact up to `CHUNK` characters, and within a few tokens a chunk after that."""
    return _count_once(text, _tokenize) if text else 0


def count_message(message: Message) -> int:
    """The tokens of a chat message, an Anthropic message or a Responses item."""
    return count_content(*content_of(message))


def count_request(messages: Sequence[Message], tools: Sequence[ToolSchema] | None = None) -> int:
    """The tokens of the messages and of the tool schemas that the model is shown."""
    return sum(map(count_message, messages)) + count_tools(tools, messages)


def count_tools(tools: Sequence[ToolSchema] | None, messages: Sequence[Message] = ()) -> int:
    """The tokens of tool schemas. A deferred tool counts only once a tool search in `messages` loads it."""
    shown = list(tools or ())
    if any(map(_is_deferred, shown)):
        loaded = set(_referenced_tools(list(messages)))
        shown = [tool for tool in shown if not _is_deferred(tool) or _schema(tool).get("name") in loaded]
    return count_text(json.dumps(shown, ensure_ascii=False, default=str)) if shown else 0


def count_content(text: str, media: int) -> int:
    """The tokens of a message, from what `content_of` found in it."""
    return count_text(text) + media * MEDIA_TOKENS + MESSAGE_TOKENS


def content_of(message: Message) -> tuple[str, int]:
    """All the text that a model reads in a message, and the size of its media, counted in images."""
    # Most messages are plain text, and every call to the compressor reads them all.
    if isinstance(text := message.get("content"), str) and message.keys() <= PLAIN:
        return text, 0
    if "role" in message:
        read = {key: message[key] for key in READ if message.get(key)}
        if not message.keys().isdisjoint(REASONING):
            read["reasoning"] = next(filter(None, map(message.get, REASONING)), None)
        message = read
    texts: list[str] = []
    media = _gather(message, texts)
    return "\n".join(texts), media


def _count_once(text: str, count: Callable[[str], int], salt: int = 0) -> int:
    # An agent sends the same messages at every step. Only their hashes are held, not their text.
    if (found := _counted.get(key := hash(text) + salt)) is None:
        if len(_counted) >= MOST_COUNTED:
            _counted.clear()
        found = _counted[key] = count(text)
    return found


def _tokenize(text: str) -> int:
    if len(text) > CHUNK:
        return sum(count_text(text[start : start + CHUNK]) for start in range(0, len(text), CHUNK))
    return len(tokenizer().encode_ordinary(text))


def _gather(part: Any, texts: list[str]) -> int:
    """Append the text in `part` to `texts`, and return the size of its media."""
    media = 0
    if isinstance(part, str):
        texts.append(part)
    elif isinstance(part, list):
        for inner in part:
            media += _gather(inner, texts)
    elif isinstance(part, dict):
        kind = kind_of(part)
        if kind in MEDIA or kind_of(part.get("source")) in MEDIA_SOURCES:
            pdf = encoded_pdf(part)
            return MEDIA_PER_PAGE * _count_once(pdf, count_pages, salt=1) if pdf else 1
        for key, inner in part.items():
            if key in PAYLOADS and isinstance(inner, dict) and kind_of(inner) not in HOLDS_MEDIA:
                texts.append(json.dumps(inner, ensure_ascii=False, default=str))
            elif key not in UNREAD or (key, kind) == ("data", "text"):
                media += _gather(inner, texts)
    elif part is not None:
        texts.append(str(part))
    return media


def _schema(tool: Any) -> ToolSchema:
    """A tool's own fields, which the chat shape nests under `function`."""
    if not isinstance(tool, dict):
        return {}
    return {**tool, **inner} if isinstance(inner := tool.get("function"), dict) else tool


def _is_deferred(tool: Any) -> bool:
    """Whether a tool, or every tool of a namespace, is hidden from the model until it searches for it."""
    schema = _schema(tool)
    members = schema.get("tools")
    return bool(schema.get("defer_loading") or (members and all(map(_is_deferred, members))))


def _referenced_tools(part: Any) -> Iterator[str]:
    if kind_of(part) == "tool_reference":
        yield str(part.get("tool_name"))
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            if not isinstance(inner, str):
                yield from _referenced_tools(inner)
