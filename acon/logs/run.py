"""What a format's reader builds: one run, before it has an id, a label or its credentials replaced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from acon.logs.items import ROLES, Row, messages_of
from acon.logs.source import Unreadable
from acon.trajectory.messages import Message, ToolSchema
from acon.trajectory.records import Compaction

MAX_MESSAGES = 200_000


@dataclass
class Run:
    """A run as a log format's reader builds it. Reading turns it into a `Trajectory`."""

    source: str = ""
    """Where this is more exact than the name of the reader."""
    id: str = ""
    """Only acon's own records come with one."""
    name: str = ""
    """The log's own id for this run, such as a session id."""
    alias: str = ""
    """Another id that labels may use, which other runs may share."""
    task: str = ""
    trial: str = ""
    reward: float | None = None
    compressed: bool = False
    tools: list[ToolSchema] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    _waiting: list[str] = field(default_factory=list)

    def add(self, items: Iterable[Row]) -> "Run":
        """Append items of any shape that `items.py` knows."""
        for item in items:
            content = item.get("content")
            for block in [item, *content] if isinstance(content, list) else [item]:
                if isinstance(block, dict) and block.get("type") == "compaction":
                    summary = block.get("content")
                    self.compact(summary if isinstance(summary, str) else None)
            for message in messages_of(item):
                self._append(message, is_part="role" not in item)
        if len(self.messages) > MAX_MESSAGES:
            raise Unreadable(f"one run is past the limit of {MAX_MESSAGES:,} messages")
        return self

    def say(self, role: str, content: Any) -> None:
        """Append one message, unless its content is empty."""
        if content:
            self.add([{"role": role, "content": content}])

    def compact(self, summary: str | None, kept_from: int | None = None) -> None:
        """Record a compaction at this point of the run."""
        at = len(self.messages)
        kept_from = at if kept_from is None else min(kept_from, at)
        self.compactions.append(Compaction(at=at, kept_from=kept_from, summary=summary or None))

    def rewind(self, length: int) -> None:
        """Drop the messages and compactions after the first `length` messages."""
        del self.messages[length:]
        self.compactions = [compaction for compaction in self.compactions if compaction.at <= length]
        self._waiting = []

    def _append(self, message: Message, is_part: bool) -> None:
        role = message["role"]
        if role == "assistant":
            self._reply(message, is_part)
            return
        if role not in ROLES and self._waiting:
            # Some tracers put the tool's name where the role belongs.
            message = {**message, "role": "tool", "name": role}
        elif role not in ROLES:
            message = {"role": "user", "content": message["content"]}
        if message["role"] == "tool" and self._waiting:
            # Where ids are missing or were rewritten, results answer calls in order.
            if message["tool_call_id"] not in self._waiting:
                message["tool_call_id"] = self._waiting[0]
            self._waiting.remove(message["tool_call_id"])
        self.messages.append(message)

    def _reply(self, message: Message, is_part: bool) -> None:
        last = self.messages[-1] if self.messages else {}
        is_cut = bool(self.compactions) and self.compactions[-1].at == len(self.messages)
        # Nothing may stand between calls and their results, so the items of one reply become one message.
        joins = last.get("role") == "assistant" and (is_part or "tool_calls" in last) and not is_cut
        if not joins:
            self._waiting = []
        for call in message.get("tool_calls", ()):
            call["id"] = call["id"] or f"call_{len(self.messages)}_{len(self._waiting)}"
            self._waiting.append(call["id"])
        if joins:
            last["content"] = "\n".join(filter(None, [last["content"], message["content"]]))
            last.setdefault("tool_calls", []).extend(message.get("tool_calls", ()))
        else:
            self.messages.append(message)


def lineage(parents: dict[str, str | None], leaf: str | None) -> set[str]:
    """The entries from which `leaf` descends, in a log whose conversation is a tree."""
    found: set[str] = set()
    while leaf in parents and leaf not in found:
        found.add(leaf)
        leaf = parents[leaf]
    return found
