"""OpenTelemetry traces, in the GenAI, OpenLLMetry and OpenInference conventions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from acon.logs.items import Row, as_text, decoded, tool_schemas
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.logs.threads import ModelCall, join_calls

MODEL_OPERATIONS = (None, "chat", "text_completion", "generate_content")


class _Span(NamedTuple):
    start: tuple[int, str]
    id: str
    parent: str
    call: ModelCall


def claims(row: Row) -> bool:
    if "attributes" in row:
        return any(key in row for key in ("trace_id", "traceId", "span_id", "spanId", "context"))
    data = row.get("data")
    if isinstance(data, list) and data and isinstance(data[0], dict):
        row = data[0]
    return any(
        isinstance(row.get(key), list) for key in ("resourceSpans", "resource_spans", "batches", "spans")
    )


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    spans = []
    for span in (span for row in rows for span in _spans(row)):
        with log.guard("a span"):
            if call := _call(_attributes(span)):
                start = _first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
                parent = _first(span, "parentSpanId", "parent_span_id", "parent_id")
                parent = parent or _first((span.get("references") or [{}])[0], "spanID")
                own = _first(span.get("context") or span, "spanId", "spanID", "span_id")
                spans.append(_Span((len(start) if start.isdigit() else 0, start), own, parent, call))
    if not spans:
        log.problems.append("no span holds a model's messages. Turn on content capture in the tracer")
    # A framework and the client beneath it may both trace the same call.
    outer = {span.parent for span in spans} - {""}
    return join_calls(span.call for span in sorted(spans, key=lambda s: s.start) if span.id not in outer)


def _first(row: Row, *keys: str) -> str:
    return next((as_text(row[key]) for key in keys if row.get(key)), "")


def _spans(row: Row) -> Iterator[Row]:
    """The spans inside OTLP, Tempo and Jaeger envelopes, or the row itself."""
    levels = ("data", "batches", "resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spans")
    inner = next((row[key] for key in (*levels, "instrumentationLibrarySpans") if key in row), None)
    if isinstance(inner, list):
        yield from (span for item in inner if isinstance(item, dict) for span in _spans(item))
    else:
        yield row


def _attributes(span: Row) -> Row:
    """Those of the span and of its events, where newer instrumentations put the messages."""
    found: Row = {}
    for holder in [*(span.get("events") or span.get("span_events") or ()), span]:
        logged = holder.get("attributes") or holder.get("tags") or {}
        if isinstance(logged, dict):
            found |= _flat(logged)
        else:
            found |= {item["key"]: _value(item.get("value")) for item in logged}
    return found


def _flat(tree: Row, prefix: str = "") -> Row:
    flat: Row = {}
    for key, value in tree.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return {item["key"]: _value(item.get("value")) for item in value["kvlistValue"].get("values", ())}
    return next(iter(value.values()), None)


def _call(attributes: Row) -> ModelCall | None:
    is_model = attributes.get("openinference.span.kind", "LLM") == "LLM"
    if not is_model or attributes.get("gen_ai.operation.name") not in MODEL_OPERATIONS:
        return None
    request = _messages(attributes, "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
    if not request:
        return None
    reply = _messages(attributes, "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
    tools = [tool.get("tool.json_schema") for tool in _listed(attributes, "llm.tools")]
    run = Run(
        name=_first(attributes, "gen_ai.conversation.id", "session.id"),
        tools=tool_schemas(
            attributes.get("gen_ai.tool.definitions") or tools or _listed(attributes, "llm.request.functions")
        ),
    )
    instructions = decoded(attributes.get("gen_ai.system_instructions"))
    if instructions and request[0].get("role") != "system":
        run.add(
            [{"role": "system", "parts": instructions if isinstance(instructions, list) else [instructions]}]
        )
    return ModelCall(run.add(request), Run().add({"role": "assistant", **item} for item in reply).messages)


def _messages(attributes: Row, *names: str) -> list[Row]:
    found = next(filter(None, (_listed(attributes, name) for name in names)), [])
    return [_message({key.removeprefix("message."): value for key, value in flat.items()}) for flat in found]


def _message(flat: Row) -> Row:
    parts = [part.get("message_content.text", part.get("text")) for part in _listed(flat, "contents")]
    calls = [
        {key.removeprefix("tool_call.").removeprefix("function."): value for key, value in call.items()}
        for call in _listed(flat, "tool_calls")
    ]
    content = flat.get("content") or "\n".join(map(as_text, filter(None, parts)))
    if isinstance(content, str) and content.startswith('[{"type"') and flat.get("role") != "tool":
        content = decoded(content)
    return {**flat, "content": content, "tool_calls": calls}


def _listed(attributes: Row, name: str) -> list[Row]:
    """A list of flat objects, whether it was logged whole or spread over `name.0.key`, `name.1.key`..."""
    if isinstance(whole := decoded(attributes.get(name)), list):
        return [_flat(item) for item in whole if isinstance(item, dict)]
    items: dict[int, Row] = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}."):
            index, _, rest = key[len(name) + 1 :].partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]
