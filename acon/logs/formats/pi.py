"""Sessions of pi, and of OpenClaw, which is built on it."""

from collections.abc import Iterator

from acon.logs.items import Row, as_text
from acon.logs.run import Run, lineage
from acon.logs.source import LogFile


def claims(row: Row) -> bool:
    if row.get("type") == "session":
        return "id" in row and "messages" not in row
    return row.get("type") == "message" and isinstance(row.get("message"), dict)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    entries: list[Row] = []
    for row in rows:
        if row.get("type") == "session" and entries:
            yield _run(entries, log)
            entries = []
        entries.append(row)
    yield _run(entries, log)


def _run(entries: list[Row], log: LogFile) -> Run:
    run = Run(name=as_text(entries[0].get("id")))
    abandoned = _abandoned(entries)
    if abandoned:
        log.problems.append(f"{len(abandoned):,} lines are on a branch that the user went back from")
    # A compaction names the first entry that it keeps: by index in old files, and by id in new ones.
    places: dict[object, int] = {}
    for index, entry in enumerate(entries):
        if as_text(entry.get("id")) in abandoned:
            continue
        places[index] = places[as_text(entry.get("id"))] = len(run.messages)
        with log.guard(f"entry {index + 1}"):
            kind = entry.get("type")
            if kind == "message":
                _add(run, entry["message"])
            elif kind == "compaction":
                first_kept = entry.get("firstKeptEntryId") or entry.get("firstKeptEntryIndex")
                run.compact(entry.get("summary"), places.get(first_kept))
            elif kind in ("branch_summary", "custom_message"):
                run.say("user", entry.get("summary") or entry.get("content"))
    return run


def _abandoned(entries: list[Row]) -> set[str]:
    parents: dict[str, str | None] = {}
    for entry in entries:
        if "parentId" in entry and (name := as_text(entry.get("id"))) not in parents:
            parent = as_text(entry["parentId"])
            parents[name] = parent if parent in parents else next(reversed(parents), None)
    return parents.keys() - lineage(parents, next(reversed(parents), None))


def _add(run: Run, message: Row) -> None:
    role, content = message["role"], message.get("content")
    if role == "toolResult":
        result = {"tool_call_id": message.get("toolCallId"), "name": message.get("toolName")}
        run.add([{"role": "tool", "content": content or "", **result}])
    elif role == "bashExecution":
        if not message.get("excludeFromContext"):
            run.say("user", f"Ran `{message['command']}`\n{message.get('output') or ''}")
    elif role != "assistant":
        run.say("system" if role == "system" else "user", content or message.get("summary"))
    elif message.get("model") not in ("delivery-mirror", "gateway-injected"):
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        run.say(role, [_block(block) for block in blocks if block.get("type") != "thinking"])


def _block(block: Row) -> Row:
    is_call = block.get("type") == "toolCall"
    return {**block, "type": "tool_use", "input": block.get("arguments")} if is_call else block
