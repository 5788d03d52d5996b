"""What an agent fetched again, or did again, after a compaction that really happened."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal

from acon.files import Record
from acon.trajectory.messages import Call, observations, parse_json
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_text
from acon.trajectory.values import fields_of

TELLING_LINE_CHARS = 20
REPEATED_SHARE = 0.5
MAX_TARGET_CHARS = 200
# The same line of a file comes with another number in front from each way of reading it.
_LINE_NUMBER = re.compile(r"\s*(?:[\w./-]+[:-](?=\d))?\d+[\s:|→-]")
_WRITES = re.compile(r"edit(?!or)|write|patch|todo|plan", re.IGNORECASE)


class Repeat(Record):
    kind: Literal["fetched again", "redone"]
    """`fetched again` brought back text that the compaction removed; `redone` is the very same call."""
    position: int
    """The message that holds the result."""
    tool: str
    target: str
    """The call's first argument, such as a path or a command."""
    tokens: int
    """The share of the result that had been in the context before."""


def find_repeats(run: Trajectory) -> list[list[Repeat]]:
    """For each compaction, up to the next. A line or call counts once: it is then back in the context."""
    repeats: list[list[Repeat]] = [[] for _ in run.compactions]
    starts = [compaction.at for compaction in run.compactions]
    summaries = [set(_lines(compaction.summary or "")) for compaction in run.compactions]
    last_seen: dict[str, int] = {}
    for position, call, text in observations(run.messages) if run.compactions else ():
        lines, signature = set(_lines(text)), _signature(call)
        if (latest := bisect_right(starts, position) - 1) >= 0:
            kept_from = run.compactions[latest].kept_from
            again = {line for line in lines - summaries[latest] if last_seen.get(line, position) < kept_from}
            is_same_call = last_seen.get(signature, position) < kept_from
            is_mostly_old = bool(again) and sum(map(len, again)) >= REPEATED_SHARE * sum(map(len, lines))
            # An edit's result echoes the file, and many calls give the same one-line acknowledgement.
            is_fetch = is_mostly_old and not _WRITES.search(call.tool) and (len(again) > 1 or is_same_call)
            if is_fetch or is_same_call:
                repeat = Repeat(
                    kind="fetched again" if is_fetch else "redone",
                    position=position,
                    tool=call.tool,
                    target=_target(call),
                    tokens=count_text(text) * sum(map(len, again)) // sum(map(len, lines)) if is_fetch else 0,
                )
                repeats[latest].append(repeat)
        written = (line for _, value in fields_of(call.arguments) for line in _lines(value))
        last_seen.update(dict.fromkeys([signature, *lines, *written], position))
    return repeats


def _lines(text: str) -> Iterator[str]:
    data = parse_json(text)
    # A JSON result is one line, or many that say little; its fields take their place.
    lines = text.splitlines() if data is text else (f"{path} {value}" for path, value in fields_of(data))
    for line in lines:
        number = _LINE_NUMBER.match(line) if data is text else None
        line = line[number.end() if number else 0 :].strip()
        if len(line) >= TELLING_LINE_CHARS or data is not text:
            yield line


def _signature(call: Call) -> str:
    arguments = call.arguments
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    return json.dumps([call.tool, arguments], sort_keys=True)


def _target(call: Call) -> str:
    first = next((value for _, value in fields_of(call.arguments)), "")
    return " ".join(first.split())[:MAX_TARGET_CHARS]
