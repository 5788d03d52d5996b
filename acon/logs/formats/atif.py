"""Harbor's Agent Trajectory Interchange Format. One run may be spread over several files."""

import re
from collections.abc import Iterator
from pathlib import Path

from acon.logs.items import Row, as_text, tool_schemas
from acon.logs.run import Run
from acon.logs.source import STDIN, LogFile, Unreadable
from acon.logs.spellings import as_reward
from acon.trajectory.messages import render, tool_call

MAX_CONTINUATIONS = 1000


def claims(row: Row) -> bool:
    return str(row.get("schema_version")).startswith("ATIF")


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for number, row in enumerate(rows, 1):
        with log.guard(f"record {number}"):
            extra = (row.get("agent") or {}).get("extra") or {}
            if extra.get("parent_session_id") or extra.get("continuation_index"):
                log.problems.append("part of another run, and read with that run's main file")
            else:
                yield _run(row, log)


def _run(row: Row, log: LogFile) -> Run:
    run = Run(name=as_text(row.get("session_id")), tools=tool_schemas(row["agent"].get("tool_definitions")))
    if log.path.parent.name == "agent" and (result := _load(log.path.parent.parent / "result.json")):
        run.task, run.alias = as_text(result.get("task_name")), as_text(result.get("trial_name"))
        run.reward = as_reward((result.get("verifier_result") or {}).get("rewards"))
    steps, seen = list(row["steps"]), set[str]()
    while len(seen) < MAX_CONTINUATIONS:
        if not (name := row.get("continued_trajectory_ref")) or name in seen:
            break
        seen.add(name)
        if not (row := _beside(log, name)):
            log.problems.append(f"its continuation {name} is missing")
            break
        steps += [{**step, "handed_over": step.get("is_copied_context")} for step in row["steps"]]
    _add_steps(run, steps, log)
    return run


def _add_steps(run: Run, steps: list[Row], log: LogFile) -> None:
    handoff: list[Row] | None = None
    """What the agent was told between a summarization and its next step."""
    for step in steps:
        if _is_summarization(step):
            handoff = _fresh_context(step, log)
        elif step.get("handed_over") or (handoff is not None and step["source"] != "agent"):
            handoff = [*(handoff or ()), step]
        else:
            if handoff is not None:
                _compact(run, handoff)
            handoff = None
            run.add(_items(step))
    if handoff is not None:
        _compact(run, handoff)


def _compact(run: Run, handoff: list[Row]) -> None:
    messages = Run().add(item for step in handoff for item in _items(step)).messages
    # A continuation copies again what the side files said.
    run.compact("\n\n".join(dict.fromkeys(map(render, messages))))


def _is_summarization(step: Row) -> bool:
    if step["source"] != "system":
        return False
    if "context_management" in (step.get("extra") or {}):
        return True
    return bool(step.get("observation") and re.search("summariz|compact", as_text(step.get("message")), re.I))


def _fresh_context(step: Row, log: LogFile) -> list[Row]:
    """The side conversation that starts from the summary alone is where the agent goes on from."""
    steps = []
    for result in _results(step):
        steps += [{"source": "user", "message": result["content"]}] if result.get("content") else []
        for reference in result.get("subagent_trajectory_ref") or ():
            side = _beside(log, reference.get("trajectory_path") or "").get("steps", [])
            steps += [] if any(other.get("is_copied_context") for other in side) else side
    return steps


def _results(step: Row) -> list[Row]:
    return (step.get("observation") or {}).get("results") or []


def _items(step: Row) -> Iterator[Row]:
    calls = [
        tool_call(call.get("tool_call_id"), call["function_name"], call.get("arguments") or {})
        for call in step.get("tool_calls") or ()
    ]
    yield {"role": step["source"], "content": step.get("message"), "tool_calls": calls}
    for number, result in enumerate(_results(step)):
        if number < len(calls):
            yield {
                "role": "tool",
                "tool_call_id": result.get("source_call_id"),
                "content": result.get("content"),
            }
        elif result.get("content"):
            yield {"role": "user", "content": result["content"]}


def _beside(log: LogFile, reference: str) -> Row:
    """A file of the same run. Only the log's own folder is looked in, whatever path the log gives."""
    if log.path == STDIN:
        return {}
    name, prefix = Path(reference).name, log.path.name.rpartition("trajectory.")[0]
    names = (prefix + name, prefix + name + ".gz", name)
    return next(filter(None, (_load(log.path.parent / each) for each in names)), {})


def _load(path: Path) -> Row:
    try:
        return next(LogFile(path).rows(), {}) if path.is_file() else {}
    except (Unreadable, OSError):
        return {}
