"""Claude Code transcripts, and the `stream-json` output of its SDK."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

from acon.logs.items import Row, as_text
from acon.logs.run import Run, lineage
from acon.logs.source import LogFile
from acon.trajectory.shapes import THINKING_BLOCKS, flatten

KEPT_KEYS = ("type", "subtype", "isMeta", "isCompactSummary")


@dataclass
class _Session:
    name: str
    parents: dict[str, str | None] = field(default_factory=dict)
    lines: dict[str, Row] = field(default_factory=dict)
    """Those that the model saw, and the marks of compactions."""
    redirects: dict[str, str] = field(default_factory=dict)
    """From the last line that a compaction kept, which later lines name as parent, to its summary."""
    queue: list[str] = field(default_factory=list)
    """What the user has typed while the agent works, and the agent has not been given yet."""

    def add(self, uuid: str, parent: str, row: Row) -> None:
        kept = _kept_segment(row)
        parent = kept["tailUuid"] if kept.get("tailUuid") in self.parents else self._redirected(parent)
        # A link to a line that is missing leads to the line before.
        self.parents[uuid] = parent if parent in self.parents else next(reversed(self.parents), None)
        if line := _line(row):
            self.lines[uuid] = line
        if line and kept:
            since_head = dropwhile(lambda other: other != kept.get("headUuid"), self.parents)
            line["kept_from"] = next((other for other in since_head if other in self.lines), None)
            self.redirects[kept.get("tailUuid", "")] = kept.get("anchorUuid", "")

    def follow_queue(self, row: Row, number: int) -> None:
        """A message leaves the queue by `remove` when the agent reads it mid-turn, and no line records it.

        After `dequeue` it is logged as the next prompt, and `popAll` gives it back to the user to edit.
        """
        operation = row.get("operation")
        if operation == "enqueue":
            self.queue.append(flatten(row.get("content")))
        elif operation == "popAll":
            self.queue.clear()
        elif operation in ("dequeue", "remove") and self.queue:
            named = flatten(row.get("content"))
            text = self.queue.pop(self.queue.index(named) if named in self.queue else 0)
            if operation == "remove":
                self.add(f"queued-{number}", "", {"type": "queued", "content": text})

    def _redirected(self, parent: str) -> str:
        return self.redirects[parent] if self.redirects.get(parent) in self.parents else parent


def claims(row: Row) -> bool:
    if "parentUuid" in row:
        return True
    in_session = "sessionId" in row or "session_id" in row or "uuid" in row
    return in_session and row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for session in _sessions(rows, log):
        if session.name.startswith("agent-acompact"):
            log.problems.append("the summarizer's side of a compaction, which its session's log holds")
            continue
        live = _live(session)
        if left := len(session.lines) - len(live):
            log.problems.append(f"{left:,} lines are on a branch that the user went back from")
        yield _run(session.name, live)


def _sessions(rows: Iterator[Row], log: LogFile) -> list[_Session]:
    """Group lines by session. A file may hold subagents too, and a resumed session has a new id."""
    sessions: dict[str, _Session] = {}
    owners: dict[tuple[str, bool], _Session] = {}
    by_id: dict[str, _Session] = {}
    for number, row in enumerate(rows):
        with log.guard("a line"):
            if row.get("type") == "queue-operation":
                if session := by_id.get(as_text(row.get("sessionId"))):
                    session.follow_queue(row, number)
                continue
            if "uuid" not in row and "message" not in row:
                continue
            uuid, is_side = as_text(row.get("uuid", number)), bool(row.get("isSidechain"))
            parent = as_text(row.get("parentUuid") or row.get("logicalParentUuid"))
            agent = row.get("agentId", uuid) if is_side else row.get("parent_tool_use_id")
            name = f"agent-{agent}" if agent else as_text(row.get("sessionId") or row.get("session_id"))
            session = owners.get((parent, is_side)) or sessions.setdefault(name, _Session(name))
            by_id[name] = session
            if uuid not in session.parents:
                owners[uuid, is_side] = session
                session.add(uuid, parent, row)
    return list(sessions.values())


def _kept_segment(row: Row) -> Row:
    """The first and last line that a compaction kept, and the line that they then follow, if it kept any."""
    metadata = row.get("compactMetadata") or {}
    listed = metadata.get("preservedMessages") or {}
    if uuids := listed.get("uuids"):
        return {"headUuid": uuids[0], "tailUuid": uuids[-1], "anchorUuid": listed.get("anchorUuid")}
    return metadata.get("preservedSegment") or {}


def _line(row: Row) -> Row | None:
    """What is kept of a line, or None if the model never saw it."""
    line = {key: row.get(key) for key in KEPT_KEYS}
    attachment = row.get("attachment") or {}
    if attachment.get("type") == "queued_command":
        return {**line, "type": "attached", "isMeta": True, "blocks": _blocks(attachment.get("prompt"))}
    if line["type"] == "queued":
        return {**line, "isMeta": True, "blocks": _blocks(row["content"])}
    if line["subtype"] == "compact_boundary":
        return {**line, "blocks": []}
    # The client writes its own error notices as replies of a model named `<synthetic>`.
    if line["type"] in ("user", "assistant") and row["message"].get("model") != "<synthetic>":
        return {
            **line,
            "reply": as_text(row["message"].get("id")),
            "blocks": _blocks(row["message"]["content"]),
        }
    return None


def _blocks(content: Any) -> list[Row]:
    blocks = content if isinstance(content, list) else [content]
    return [
        block if isinstance(block, dict) else {"type": "text", "text": as_text(block)} for block in blocks
    ]


def _live(session: _Session) -> dict[str, Row]:
    """The lines of the last branch. Parallel calls fork the tree too, so a reply keeps all its results."""
    last = next((uuid for uuid, line in reversed(session.lines.items()) if line["type"] != "queued"), None)
    chain = lineage(session.parents, last)
    replies = {line.get("reply") for uuid, line in session.lines.items() if uuid in chain} - {"", None}
    live, is_live = {}, True
    calls: set[str] = set()
    for uuid, line in session.lines.items():
        answers = {as_text(block["tool_use_id"]) for block in line["blocks"] if "tool_use_id" in block}
        if uuid in chain or not line["isMeta"]:
            is_live = uuid in chain or line.get("reply") in replies or bool(answers & calls)
        if is_live:
            live[uuid] = line
            calls.update(as_text(block["id"]) for block in line["blocks"] if "id" in block)
    return live


def _joined(lines: dict[str, Row]) -> Iterator[tuple[list[str], Row]]:
    """Each message with the ids of its lines. A reply spans several, and results may come between them."""
    messages: dict[object, tuple[list[str], Row]] = {}
    for uuid, line in lines.items():
        uuids, first = messages.setdefault(line.get("reply") or (uuid,), ([], line))
        uuids.append(uuid)
        if first is not line:
            first["blocks"] += [block for block in line["blocks"] if block not in first["blocks"]]
    return iter(messages.values())


def _run(name: str, lines: dict[str, Row]) -> Run:
    # Newer versions also log a queued message as an attachment.
    attached = {flatten(line["blocks"]) for line in lines.values() if line["type"] == "attached"}
    run = Run(name=name)
    places: dict[str, int] = {}
    queued: list[str] = []
    for uuids, line in _joined(lines):
        # A queued message waits for the results of the calls that were running.
        is_waiting = line["type"] == "queued" or any("tool_use_id" in block for block in line["blocks"])
        while queued and not is_waiting:
            run.say("user", queued.pop(0))
        places.update(dict.fromkeys(uuids, len(run.messages)))
        if line["type"] == "queued":
            queued += {flatten(line["blocks"])} - attached
        elif line["subtype"] == "compact_boundary":
            run.compact(None, places.get(line.get("kept_from", "")))
        elif line["isCompactSummary"]:
            is_marked = run.compactions and run.compactions[-1].summary is None
            run.compact(flatten(line["blocks"]), run.compactions.pop().kept_from if is_marked else None)
        else:
            blocks = [b for b in line["blocks"] if b.get("type") != "text" or as_text(b.get("text")).strip()]
            if any(block.get("type") not in THINKING_BLOCKS for block in blocks):
                run.say("assistant" if line["type"] == "assistant" else "user", blocks)
    return run.add({"role": "user", "content": text} for text in queued)
