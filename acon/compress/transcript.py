"""Removed turns as the text that a summarizer reads."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence

from acon.compress.context import ContextMessage, ToolResult
from acon.compress.paths import project
from acon.compress.text import without_blobs
from acon.compress.tool_results import readable
from acon.playbook.entries import Content
from acon.trajectory.messages import calls_of, parse_json, text_of
from acon.trajectory.shapes import as_chat

DELIMITER = re.compile(r"<(?=\s*/?\s*(?:transcript|goal|later_turns)\b|\|)", re.IGNORECASE)
SPEAKER = re.compile(
    r"^(?=\W{0,3}(?:user|assistant|system|earlier summary|result of \S{1,80})(?: \(kept\))?:)", re.I | re.M
)


TASK_TOKENS = 1500
"""The most of the task that a summarizer is shown."""


def turns(
    context: Iterable[ContextMessage], projections: Sequence[Content], kept: Container[str] = ()
) -> Iterator[str]:
    """One text for each thing said, done or returned. Thinking is left out and media is only named.

    A user's text that is in `kept` is marked as staying in the context.
    """
    for message in context:
        for result in message.results:
            yield turn(f"Result of {result.call.tool}", _tight(projected(result, projections)))
        if message.user_text:
            speaker = "System" if message.kind == "system" else "User"
            yield turn(f"{speaker} (kept)" if message.user_text in kept else speaker, message.user_text)
        for reply in as_chat(message.item) if message.kind == "reply" else ():
            calls = (f"{call.tool}({_tight(call.arguments)})" for call in calls_of(reply))
            if text := "\n".join(filter(None, [text_of(reply).strip(), *calls])):
                yield turn("Assistant", text)


def turn(speaker: str, text: str) -> str:
    """Nothing in `text` can close the transcript or pass for another speaker's turn."""
    return f"{speaker}: " + SPEAKER.sub("> ", DELIMITER.sub("&lt;", without_blobs(text)))


def projected(result: ToolResult, projections: Sequence[Content]) -> str:
    """A result as a summarizer reads it: only the fields that its tool's projections name."""
    paths = [path for entry in projections if entry.tool == result.call.tool for path in entry.paths]
    text = readable(result.text)
    return project(text, paths) if paths else text


def _tight(part: object) -> str:
    """JSON without its spaces costs about a quarter less."""
    data = parse_json(part) if isinstance(part, str) else part
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False, separators=(",", ":"))
