"""Codex rollouts. `event_msg` lines repeat the `response_item` lines for the screen."""

from collections.abc import Iterator

from acon.logs.items import Row, as_text
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.trajectory.messages import render

KINDS = ("session_meta", "response_item", "compacted", "event_msg", "turn_context")


def claims(row: Row) -> bool:
    return row.get("type") in KINDS and isinstance(row.get("payload"), dict)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    run, ancestors = Run(), set[str]()
    for row in filter(claims, rows):
        kind, payload = row["type"], row["payload"]
        with log.guard(f"a {kind} line"):
            if kind == "session_meta":
                # A fork replays its parent's lines, this one included.
                if as_text(payload.get("id")) not in ancestors:
                    yield from [run] if run.messages else []
                    run, ancestors = _start(payload), set()
                ancestors |= {as_text(payload.get(key)) for key in ("id", "forked_from_id")}
            elif kind == "response_item" and payload.get("type") != "compaction":
                run.add([payload])
            elif kind == "compacted":
                run.compact(_summary(payload))
            elif payload.get("type") == "thread_rolled_back" and payload["num_turns"] > 0:
                turns = [i for i, message in enumerate(run.messages) if message["role"] == "user"]
                run.rewind(turns[-payload["num_turns"] :][0])
    yield run


def _start(meta: Row) -> Run:
    run = Run(name=as_text(meta.get("id")))
    instructions = meta.get("base_instructions") or meta.get("instructions")
    run.say("system", instructions.get("text") if isinstance(instructions, dict) else instructions)
    return run


def _summary(compacted: Row) -> str | None:
    """The summary with the earlier messages kept beside it. A server-side compaction logs no summary."""
    summary = as_text(compacted.get("message"))
    if not summary:
        return None
    history = Run().add(compacted.get("replacement_history") or ()).messages
    texts = [render(message) for message in history if message["role"] not in ("system", "developer")]
    return "\n\n".join(texts if any(summary in text for text in texts) else [*texts, summary])
