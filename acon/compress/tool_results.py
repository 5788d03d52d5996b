"""Making tool results smaller where they stand, and reading those that were."""

import re
from collections.abc import Callable, Sequence

from acon.compress.context import ContextMessage, ToolResult, total_tokens
from acon.compress.cut import LEAST_RESULT, least_size
from acon.compress.note import VALUES, read_note
from acon.compress.pins import MAX_VALUE_CHARACTERS, Value, key_of, source_of, subjects_of, values_of
from acon.compress.text import OMITTED, without_blobs
from acon.compress.tools.archive import POINTER
from acon.playbook.entries import ANY_TOOL, Content
from acon.trajectory.tokens import count_text
from acon.trajectory.values import exact_values

MASKED = "[Result removed]"
SHORTENED = "[Result shortened by a model]"
Shrink = Callable[[ToolResult, int], str]
"""A result's text in at most that many tokens."""

_PINNED_LINES = re.compile(rf"\n{re.escape(VALUES)}\n.*\Z")


def fit_results(context: Sequence[ContextMessage], tokens: int, shrink: Shrink) -> Sequence[ContextMessage]:
    """The context in `tokens`, with the longest results brought down to one common size."""
    if total_tokens(context) <= tokens:
        return context
    sizes = sorted(count_text(result.text) for message in context for result in message.results)
    spare = tokens - sum(map(least_size, context))
    # The count of a whole message is not quite the sum of its parts.
    most = LEAST_RESULT - 2
    for index, found in enumerate(sizes):
        more = min(max(0, found - most), max(0, spare) // (len(sizes) - index))
        most, spare = most + more, spare - more * (len(sizes) - index)
    fitted = [_within(message, most, shrink) for message in context]
    if total_tokens(fitted) <= tokens:
        return fitted
    # What is still too much is media, which goes with the text beside it.
    return [
        message.with_results([result.text for result in message.results])
        if message.tokens > least_size(message)
        else message
        for message in fitted
    ]


def is_shortened(text: str) -> bool:
    """Whether a result reads as one that a compressor has masked, shortened or clipped."""
    return text.startswith((MASKED, SHORTENED)) or (f"\n{VALUES}\n" in text and OMITTED in text)


def pinned_values(pins: Sequence[Content], result: ToolResult) -> list[Value]:
    """What the pins select from a result, or from the values that a shortened result lists."""
    call, text = result.call, POINTER.sub("", result.text)
    if not is_shortened(text):
        return values_of(pins, ToolResult(call, text))
    # A tool could imitate a shortened result, so the list may hold only what a pin could have selected.
    applying = [pin for pin in pins if pin.tool in (ANY_TOOL, call.tool)]
    has_paths = any(pin.paths for pin in applying)
    values = values_of(pins, ToolResult(call, ""))
    for value in read_note(f"\n{text}")[1] if applying else ():
        is_exact = any(found == value.text for _, found in exact_values(value.text))
        if is_exact or (has_paths and len(value.text) <= MAX_VALUE_CHARACTERS):
            field, about = value.field if has_paths else "", value.about or subjects_of(call)
            values.append(Value(value.text, source_of(call), field, 0, key_of(call), value.place, about))
    return values


def readable(text: str) -> str:
    """A result as the summarizer reads it, which must not depend on pins."""
    return without_blobs(_PINNED_LINES.sub("", text))


def _within(message: ContextMessage, most: int, shrink: Shrink) -> ContextMessage:
    return message.with_results(
        [shrink(r, most) if count_text(r.text) > most else None for r in message.results]
    )
