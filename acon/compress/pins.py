"""The exact values that pins select, and which of them are still current."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from acon.compress.context import ToolResult
from acon.compress.paths import matches
from acon.compress.text import without_blobs
from acon.files import digest
from acon.playbook.entries import ANY_TOOL, Content
from acon.trajectory.messages import Call, parse_json
from acon.trajectory.values import ValueKind, exact_values, fields_of, scalar_text

MAX_VALUE_CHARACTERS = 500
MAX_SUBJECT_CHARACTERS = 40

LaterFields = dict[str, list[tuple[frozenset[str], dict[str, str]]]]
"""Under each argument, the calls that had it, newest first: all their arguments, and their values by path."""


class Value(NamedTuple):
    text: str
    source: str
    """The tool and what it was asked about, as a note shows them."""
    field: str = ""
    rank: int = 0
    """The place of its pin in the order of preference."""
    call: str = ""
    """The same for calls of one tool with equal arguments."""
    path: str = ""
    arguments: frozenset[str] = frozenset()


def by_priority(pins: Iterable[Content]) -> list[Content]:
    """Pins with paths say more than pins by kind of value, so they come first."""
    return sorted(pins, key=lambda pin: not pin.paths)


def values_of(pins: Sequence[Content], result: ToolResult) -> list[Value]:
    call, text = result
    if not pins:
        return []
    data, source, key, arguments = parse_json(text), source_of(call), _key(call), _arguments(call)
    applying = {rank: pin for rank, pin in enumerate(pins) if pin.tool in (ANY_TOOL, call.tool)}
    # Read leaf by leaf, a value is found without the escapes that JSON puts round it.
    parts = (call.arguments, data) if any(pin.values for pin in applying.values()) else ()
    exact = [found for part in parts for found in exact_values(without_blobs("\n".join(_leaves(part))))]
    return [
        Value(value, source, field, rank, key, path, arguments)
        for rank, pin in applying.items()
        for path, field, value in dict.fromkeys(_selected(pin, exact, data))
    ]


def current(batches: Sequence[Sequence[Value]], results: Sequence[ToolResult | None]) -> list[list[Value]]:
    """Each batch of values without those that a later one supersedes. `results` are where they came from.

    A call made again supersedes what the same pin found before. So does any call about the same
    thing whose result has the same field, as a cancellation does the status that a look-up gave.
    """
    has_paths = any(value.path for batch in batches for value in batch)
    repeated: set[tuple[str, int | str]] = set()
    fields: LaterFields = {}
    kept = []
    for batch, result in zip(reversed(batches), reversed(results), strict=True):
        kept.append([v for v in batch if _question(v) not in repeated and not _changed(v, fields)])
        for value in (value for value in batch if value.call):
            repeated.add((value.call, value.rank))
            if value.field or value.source.endswith(")"):
                repeated.add((value.source, value.field))
        if result and has_paths and isinstance(data := parse_json(result.text), dict):
            arguments = _arguments(result.call)
            found = {path: value for path, value in fields_of(data) if "*" not in path}
            for argument in arguments:
                fields.setdefault(argument, []).append((arguments, found))
    return kept[::-1]


def _question(value: Value) -> tuple[str, int | str]:
    """What a value answers. One read back from a note is known only by what the note says of it."""
    return (value.call, value.rank) if value.call else (value.source, value.field)


def _changed(value: Value, fields: LaterFields) -> bool:
    if not value.arguments or not value.path or "*" in value.path:
        return False
    later = fields.get(min(value.arguments), ())
    latest = (found[value.path] for asked, found in later if value.arguments <= asked and value.path in found)
    return next(latest, value.text).strip() != value.text


def _selected(
    pin: Content, exact: Sequence[tuple[ValueKind, str]], data: Any
) -> Iterator[tuple[str, str, str]]:
    """The path, the field's name and the text of each value."""
    yield from (("", "", value) for kind, value in exact if kind == pin.values)
    for path in pin.paths:
        for place, found_there in matches(path, data):
            names = [step for step in place if isinstance(step, str) and step in path]
            for leaf in fields_of(found_there):
                if 0 < len(value := leaf.value.strip()) <= MAX_VALUE_CHARACTERS:
                    inner = leaf.path.replace("[*]", "").rpartition(".")[2].strip("$")
                    yield path + leaf.path[1:], inner or "".join(names[-1:]), value


def _leaves(data: Any) -> Iterator[str]:
    """Keys as well as values, since results are often keyed by id."""
    stack = [data]
    while stack:
        part = stack.pop()
        if isinstance(part, dict):
            stack += [inner for pair in reversed(part.items()) for inner in reversed(pair)]
        elif isinstance(part, list):
            stack += reversed(part)
        elif not isinstance(part, float):
            yield scalar_text(part)


def source_of(call: Call) -> str:
    given = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    subject = next((str(part) for part in given if isinstance(part, str | int)), "")
    is_short = 0 < len(subject) <= MAX_SUBJECT_CHARACTERS and subject.isprintable()
    return f"{call.tool}({subject})" if is_short else call.tool


def _key(call: Call) -> str:
    """Nothing for a result whose call is unknown, since it cannot be told to repeat another."""
    return digest([call.tool, call.arguments], 16) if call.id or call.arguments else ""


def _arguments(call: Call) -> frozenset[str]:
    named = call.arguments.items() if isinstance(call.arguments, dict) else ()
    return frozenset(json.dumps(pair)[:200] for pair in named)
