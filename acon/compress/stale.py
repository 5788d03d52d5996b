"""Finding the pinned values that a later call has made out of date."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from acon.compress.calls import todo_items
from acon.compress.context import ToolResult
from acon.compress.paths import ANY, Place, is_id, leaves
from acon.compress.pins import (
    OMITTED_ARGUMENTS,
    Value,
    key_of,
    keys_without_one_argument,
    source_of,
    subjects_of,
)
from acon.trajectory.messages import parse_json

EARLIER = "earlier "
"""Opens the source of an id that an earlier call made, which still names something but is not the latest."""
_READS = re.compile(r"(?:^|[_.])(?i:get|list|read|search|find|fetch|look|lookup|query|show)(?![a-z])")


class _Record(NamedTuple):
    """What one result says about one thing."""

    tool: str
    about: frozenset[str]
    fields: dict[Place, set[str]]
    is_listed: bool = False


def current(batches: Sequence[Sequence[Value]], results: Sequence[ToolResult | None]) -> list[list[Value]]:
    """Each batch of values without those that a later result replaces. `results` are where they came from.

    A call that is made again replaces all that it gave before. Any call about the same thing replaces
    the fields that it gives anew, as a cancellation does the status that a look-up gave.
    """
    if not any(batches):
        return [[] for _ in batches]
    repeated: set[str] = set()
    later_texts: set[tuple[str, str]] = set()
    records: dict[str, list[_Record]] = defaultdict(list)
    kept = []
    for batch, result in zip(reversed(batches), reversed(results), strict=True):
        still = []
        for value in batch:
            tool = value.source.partition("(")[0]
            is_repeated = (value.call or value.source) in repeated and value.field != "answer"
            changed_by = _changed_by(value, tool, records)
            if value.source.startswith(EARLIER) or not (is_repeated or changed_by):
                still.append(value)
            elif (
                changed_by in ("", tool)
                and _may_be_made(value, tool)
                and (tool, value.text) not in later_texts
            ):
                still.append(value._replace(source=EARLIER + value.source))
        kept.append(still)
        # A result whose call is unknown cannot be told to repeat another.
        if result and (result.call.id or result.call.arguments):
            repeated.update(_keys(result))
            later_texts.update((result.call.tool, value.text) for value in batch)
            for record in _records(result, batch):
                for subject in record.about:
                    records[subject].append(record)
    return kept[::-1]


def _may_be_made(value: Value, tool: str) -> bool:
    """Whether a value may be the id of something that its call created."""
    return is_id(value.text) and not _READS.search(tool)


def _keys(result: ToolResult) -> list[str]:
    """Every name under which a value may know this call."""
    call = result.call
    keys = [key_of(call), *keys_without_one_argument(call).values()]
    if not (source := source_of(call)).endswith(f"{OMITTED_ARGUMENTS})"):
        keys.append(source)
    return keys if todo_items(call) is None else [*keys, call.tool]


def _changed_by(value: Value, tool: str, records: dict[str, list[_Record]]) -> str:
    """The tool whose later result holds something else in this value's place, if there is one."""
    if not value.about or not value.place:
        return ""
    in_list = ANY in value.place
    holder = value.place[: value.place.index(ANY)] if in_list else value.place
    for record in records.get(min(value.about), ()):
        # One tool's lists under other arguments are other pages or other searches.
        is_other_list = record.tool == tool and (in_list or record.is_listed)
        if holder and holder in record.fields and value.about <= record.about and not is_other_list:
            return "" if value.text in record.fields.get(value.place, ()) else record.tool
    return ""


def _records(result: ToolResult, batch: Sequence[Value]) -> list[_Record]:
    """The result as a whole, and each item with an id that it lists."""
    tool, data = result.call.tool, parse_json(result.text.strip())
    # A value that was read back from a note knows its call's arguments without their names.
    given = result.call.arguments.values() if isinstance(result.call.arguments, dict) else ()
    whole = _Record(tool, subjects_of(result.call) | {str(part)[:80] for part in given}, defaultdict(set))
    if isinstance(data, str):
        # A shortened result shows its fields only in the values that it lists.
        for value in batch:
            whole.fields[value.place].add(value.text)
    listed: dict[str, _Record] = {}
    for leaf in leaves(data):
        whole.fields[leaf.place].add(leaf.text)
        if ANY in leaf.place:
            holder = leaf.place[: leaf.place.index(ANY)]
            whole.fields[holder].add("")
            whole.fields[(*holder, ANY)].update(leaf.keys)
        if is_id(leaf.record):
            new = _Record(tool, frozenset([leaf.record]), defaultdict(set), is_listed=True)
            listed.setdefault(leaf.record, new).fields[leaf.place_in_record].add(leaf.text)
    return [whole, *listed.values()]
