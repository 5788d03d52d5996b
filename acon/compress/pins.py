"""Selecting the exact values that a note carries from a tool call and its result."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from acon.compress.calls import changed_files, question_and_answer, todo_items
from acon.compress.context import ToolResult
from acon.compress.paths import ANY, Leaf, Place, is_id, leaves, matches
from acon.compress.text import without_blobs
from acon.files import digest
from acon.playbook.entries import ANY_TOOL, Content
from acon.trajectory.messages import Call, parse_json
from acon.trajectory.redact import redact
from acon.trajectory.values import exact_values

MAX_VALUE_CHARACTERS = 500
MAX_SUBJECT_CHARACTERS = 48
FEW_VALUES = 3
"""A text with no more values than this names each for a reason. One with more is a file or a listing."""
SHORT_RESULT_CHARACTERS = 300
LISTING = 20
"""A text with more paths than this is a directory listing or a search."""
STANDING_FIELDS = ("answer", "todo")
"""The user's answers and the latest to-do list are carried under any playbook, ahead of its pins."""
CHANGED = "files changed"
OMITTED_ARGUMENTS = "..."
# Sizes, and the id that Codex puts on every output.
_NOT_A_VALUE = re.compile(r"\b\d{1,20} ?(?:bytes|lines|tokens|[kKMG]i?B|ms)\b|\AChunk ID: \w+")
_NUMBERED_FIELD = re.compile(r"(?!line)\w*(?:number|code)", re.IGNORECASE)
_ID_FIELD = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]Ids?$")


class Value(NamedTuple):
    """One pinned value, and what is needed to list it and to tell when it is out of date."""

    text: str
    source: str
    """The call that gave it, as a note shows it."""
    field: str = ""
    """Its name in a note. A value with none, such as an id, means the same wherever it stands."""
    rank: int = 0
    """The priority of its pin. Lower ranks get room first."""
    call: str = ""
    """The key of the calls that replace it. Empty for a value that was read back from a note."""
    place: Place = ()
    """Where it stood in its record."""
    about: frozenset[str] = frozenset()
    """What its record describes: the call's arguments, or the record's own id."""


def by_priority(pins: Iterable[Content]) -> list[Content]:
    """Pins with paths say more than pins by kind of value, so they come first."""
    return sorted(pins, key=lambda pin: not pin.paths)


def values_of(pins: Sequence[Content], result: ToolResult) -> list[Value]:
    """The standing values of a result, and those that the pins select from it."""
    call = result.call
    values = [Value(text, call.tool, "answer", -1) for text in question_and_answer(result)]
    values += [Value(text, call.tool, "todo", -1, call.tool) for text in todo_items(call) or ()]
    applying = {rank: pin for rank, pin in enumerate(pins) if pin.tool in (ANY_TOOL, call.tool)}
    if not applying:
        return values
    data = parse_json(result.text.strip())
    fields = leaves(data) if any(pin.values for pin in applying.values()) else []
    base = Value("", source_of(call), call=key_of(call), about=subjects_of(call))
    for rank, pin in applying.items():
        if pin.values == "changed_file":
            values += [Value(path, CHANGED, rank=rank) for path in changed_files(call)]
        elif pin.values:
            found = _without_secrets(list(_of_kind(pin.values, call, fields)), result)
            values += [base._replace(text=text, rank=rank, place=place) for place, text in found]
        for path in pin.paths:
            values += _at_path(path, pin, call, data, base._replace(rank=rank))
    return list(dict.fromkeys(values))


def source_of(call: Call) -> str:
    """A call as a note shows it: the tool, and those of its arguments that are short and no secret."""
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    shown: list[str] = []
    for name, part in given.items():
        # A number means little without the argument before it, as an offset without its file.
        if not isinstance(part, str) and (
            not isinstance(part, int | float) or list(given)[len(shown)] != name
        ):
            continue
        part = str(part)
        is_short = part and part.isprintable() and len(", ".join([*shown, part])) <= MAX_SUBJECT_CHARACTERS
        if is_short and redact(named := f'{name}: "{part}"') == named:
            shown.append(part)
    subject = ", ".join(shown if len(shown) == len(given) else [*shown, OMITTED_ARGUMENTS])
    return f"{call.tool}({subject})" if subject else call.tool


def key_of(call: Call) -> str:
    """The same for calls of one tool with equal arguments."""
    return digest([call.tool, call.arguments], 16)


def keys_without_one_argument(call: Call) -> dict[str, str]:
    """For each argument, the key that is the same for calls which differ only in that argument."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return {name: digest([call.tool, {**given, name: None}], 16) for name in given}


def subjects_of(call: Call, but: str | None = None) -> frozenset[str]:
    """What a call is about. An id says so under any name; another argument only with its name."""
    named = call.arguments.items() if isinstance(call.arguments, dict) else ()
    return frozenset(
        part
        if isinstance(part, str) and re.search(r"\d\D|\D\d", part[:80])
        else json.dumps([name, part])[:200]
        for name, part in named
        if str(part) != but
    )


def _at_path(path: str, pin: Content, call: Call, data: Any, base: Value) -> Iterator[Value]:
    """A pin that names its tool reads the arguments where the result has no such field."""
    places = [place for place, _ in matches(path, data)]
    in_arguments = not places and pin.tool == call.tool
    if in_arguments:
        data = call.arguments
        places = [place for place, _ in matches(path, data)]
    keys = keys_without_one_argument(call) if in_arguments and places else {}
    for leaf in (leaf for place in places for leaf in leaves(data, place)):
        if not 0 < len(leaf.text) <= MAX_VALUE_CHARACTERS:
            continue
        # An argument that the result repeats is the new state of the thing, not the thing.
        value = base._replace(
            text=leaf.text, field=leaf.name, place=leaf.place, about=subjects_of(call, leaf.text)
        )
        if leaf.record and leaf.record != leaf.text:
            value = value._replace(field=f"{leaf.record}.{leaf.name}")
            if is_id(leaf.record):
                value = value._replace(place=leaf.place_in_record, about=frozenset([leaf.record]))
        yield value._replace(call=keys.get(str(leaf.place[0]), ""), about=frozenset()) if keys else value


def _of_kind(kind: str, call: Call, in_result: list[Leaf]) -> Iterator[tuple[Place, str]]:
    """Each value of a kind, with its place in the result if it has one."""
    if kind == "lone_value":
        yield from _lone_values(in_result)
        return
    fields = [*(leaf._replace(place=()) for leaf in leaves(call.arguments)), *in_result]
    # A code of letters alone is known by the ids that share its list.
    id_lists = {leaf.place for leaf in fields if leaf.place[-1:] == (ANY,) and _is_id_field(leaf)}
    for leaf in fields:
        if kind in ("id", "result_id"):
            yield from (((*leaf.place[: leaf.place.index(ANY)], ANY), key) for key in leaf.keys if leaf.place)
            if _is_id_field(leaf) or (leaf.place in id_lists and leaf.text.isalnum()):
                yield leaf.place, leaf.text
                continue
        if kind != "result_id" and not leaf.is_number:
            found_here = [value for its_kind, value in _in_text(leaf.text) if its_kind == kind]
            if kind != "path" or len(set(found_here)) <= LISTING:
                yield from ((leaf.place if value == leaf.text else (), value) for value in found_here)


def _lone_values(fields: list[Leaf]) -> list[tuple[Place, str]]:
    found: dict[str, Place] = {}
    for leaf in (leaf for leaf in fields if not leaf.is_number):
        found.update((value, leaf.place if value == leaf.text else ()) for _, value in _in_text(leaf.text))
        if len(found) > FEW_VALUES:
            return []
    # A long text holds words such as `utf-8` by chance.
    is_short = sum(len(leaf.text) for leaf in fields) <= SHORT_RESULT_CHARACTERS
    return [(place, value) for value, place in found.items() if is_short or re.search(r"\d{3}|/", value)]


def _is_id_field(leaf: Leaf) -> bool:
    if _ID_FIELD.search(leaf.name):
        return 3 <= len(leaf.text) <= 80 and " " not in leaf.text and leaf.text not in ("true", "false")
    # A number that nothing calls an id is a size, a count or a line.
    return is_id(leaf.text) and (not leaf.is_number or bool(_NUMBERED_FIELD.fullmatch(leaf.name)))


def _in_text(text: str) -> list[tuple[str, str]]:
    """The ids, paths and URLs of free text. A bare number that is short, or one of many, is no id."""
    found: list[tuple[str, str]] = list(
        dict.fromkeys(exact_values(_NOT_A_VALUE.sub("", without_blobs(text))))
    )
    is_few = len(found) <= FEW_VALUES
    return [(kind, value) for kind, value in found if not value.isdigit() or (is_few and len(value) > 4)]


def _without_secrets(found: list[tuple[Place, str]], result: ToolResult) -> list[tuple[Place, str]]:
    """A credential looks like an id, and away from its name nothing could tell it for one again."""
    if not found:
        return found
    text = f"{json.dumps(result.call.arguments, ensure_ascii=False)}\n{result.text}"
    safe = redact(text)
    return [
        (place, value)
        for place, value in found
        if "REDACTED_" not in value and (safe == text or safe.count(value) == text.count(value))
    ]
