"""Claude Code transcripts, and the `stream-json` output of its SDK."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from acon.logs.items import Row, as_text
from acon.logs.run import Run, lineage
from acon.logs.source import LogFile
from acon.trajectory.shapes import flatten

KEPT_KEYS = ("type", "subtype", "isMeta", "isCompactSummary", "compactMetadata")


@dataclass
class _Session:
    name: str
    parents: dict[str, str | None] = field(default_factory=dict)
    lines: dict[str, Row] = field(default_factory=dict)
    """Those that the model saw, and the marks of compactions."""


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
    """A file may hold subagents too, and a resumed session goes on under a new id."""
    sessions: dict[str, _Session] = {}
    owners: dict[tuple[str, bool], _Session] = {}
    for number, row in enumerate(rows):
        if "uuid" not in row and "message" not in row:
            continue
        with log.guard("a line"):
            uuid, is_side = as_text(row.get("uuid", number)), bool(row.get("isSidechain"))
            parent = as_text(row.get("parentUuid") or row.get("logicalParentUuid"))
            agent = row.get("agentId", uuid) if is_side else row.get("parent_tool_use_id")
            name = f"agent-{agent}" if agent else as_text(row.get("sessionId") or row.get("session_id"))
            session = owners.get((parent, is_side)) or sessions.setdefault(name, _Session(name))
            if uuid not in session.parents:
                owners[uuid, is_side] = session
                # A link to a line that is missing leads to the line before.
                before = next(reversed(session.parents), None)
                session.parents[uuid] = parent if parent in session.parents else before
                if line := _line(row):
                    session.lines[uuid] = line
    return list(sessions.values())


def _line(row: Row) -> Row | None:
    line = {key: row.get(key) for key in KEPT_KEYS}
    attachment = row.get("attachment") or {}
    if attachment.get("type") == "queued_command":
        return {**line, "type": "user", "isMeta": True, "blocks": _blocks(attachment.get("prompt"))}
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
    """Parallel calls fork the tree too, so a reply and its results stay or go together."""
    chain = lineage(session.parents, next(reversed(session.lines), None))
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


def _run(name: str, lines: dict[str, Row]) -> Run:
    # A reply spans several lines, and results may come between them.
    joined: dict[str, Row] = {}
    replies: dict[str, Row] = {}
    for uuid, line in lines.items():
        first = replies.setdefault(line["reply"], line) if line.get("reply") else line
        if first is line:
            joined[uuid] = line
        else:
            first["blocks"] += [block for block in line["blocks"] if block not in first["blocks"]]
    run, places = Run(name=name), {}
    for uuid, line in joined.items():
        places[uuid] = len(run.messages)
        if line["subtype"] == "compact_boundary":
            kept = (line["compactMetadata"] or {}).get("preservedSegment") or {}
            run.compact(None, places.get(kept.get("headUuid", "")))
        elif line["isCompactSummary"]:
            is_marked = run.compactions and run.compactions[-1].summary is None
            run.compact(flatten(line["blocks"]), run.compactions.pop().kept_from if is_marked else None)
        else:
            blocks = [b for b in line["blocks"] if b.get("type") != "text" or as_text(b.get("text")).strip()]
            if any(block.get("type") not in ("thinking", "redacted_thinking") for block in blocks):
                run.say(line["type"], blocks)
    return run
