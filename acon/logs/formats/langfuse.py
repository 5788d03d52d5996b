"""LangChain and LangGraph runs inside Langfuse trace exports."""

from collections.abc import Iterator

from acon.logs.items import Row, as_text, decoded, is_item, tool_schemas
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.logs.threads import ModelCall, join_calls


def claims(row: Row) -> bool:
    observations = row.get("observations")
    return isinstance(observations, list) and any(
        isinstance(o, dict) and "traceId" in o for o in observations
    )


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    return join_calls(_calls(rows, log))


def _calls(rows: Iterator[Row], log: LogFile) -> Iterator[ModelCall]:
    for number, row in enumerate(rows, 1):
        with log.guard(f"trace {number}"):
            trace = row.get("trace") or row
            name = as_text(trace.get("sessionId") or trace.get("id"))
            generations = [seen for seen in row["observations"] if seen.get("type") == "GENERATION"]
            generations.sort(key=lambda generation: as_text(generation.get("startTime")))
            # A graph's own state lacks the system prompt and the tools, so it is the second choice.
            calls = [call for generation in generations if (call := _call(generation, name))]
            yield from calls or [ModelCall(Run(name=name).add(_items(trace.get("output"))), [])]


def _call(generation: Row, name: str) -> ModelCall | None:
    request = decoded(generation.get("input"))
    items = _items(request)
    # The callback logs each tool's schema as one more message.
    schemas = [item["content"] for item in items if _is_schema(item)]
    tools = tool_schemas(schemas or (request.get("tools") if isinstance(request, dict) else None))
    run = Run(name=name, tools=tools).add(item for item in items if not _is_schema(item))
    return ModelCall(run, Run().add(_items(generation.get("output"))).messages) if items else None


def _items(logged: object) -> list[Row]:
    data = decoded(logged)
    if isinstance(data, dict):
        data = data.get("messages", [data])
    return list(filter(is_item, data)) if isinstance(data, list) else []


def _is_schema(item: Row) -> bool:
    content = item.get("content")
    is_definition = isinstance(content, dict) and ("function" in content or "input_schema" in content)
    return is_definition and item.get("role") == "tool" and "tool_call_id" not in item
