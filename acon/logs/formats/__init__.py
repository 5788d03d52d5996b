"""The log formats. The first one that claims a row reads it, and the unclaimed rows that follow."""

from collections.abc import Iterator
from typing import Protocol

from acon.logs.formats import (
    atif,
    chat,
    claude_code,
    codex,
    langfuse,
    message_lines,
    mini_swe_agent,
    otel,
    pi,
    stored,
    swe_agent,
    tau2,
)
from acon.logs.items import Row
from acon.logs.run import Run
from acon.logs.source import LogFile


class Format(Protocol):
    """What a log format's module provides."""

    def claims(self, row: Row) -> bool:
        """Whether the row is surely of this format. It is given any JSON object, and never raises."""

    def read(self, rows: Iterator[Row], log: LogFile) -> Iterator[Run]: ...


FORMATS: dict[str, Format] = {
    "claude-code": claude_code,
    "codex": codex,
    "pi": pi,
    "acon": stored,
    "tau2-bench": tau2,
    "mini-swe-agent": mini_swe_agent,
    "swe-agent": swe_agent,
    "harbor-atif": atif,
    "langchain": langfuse,
    "otel": otel,
    "chat": chat,
    "message-lines": message_lines,
}
