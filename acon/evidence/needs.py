"""The values that a run used after a boundary and could only have known from the compressed span."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from acon.evidence.matching import holds
from acon.evidence.uses import Passed, last_part, made_by, values_passed
from acon.files import Record
from acon.trajectory.messages import Message, ToolSchema, actions_of, observations, parse_json, render
from acon.trajectory.values import exact_values, fields_of

FAILED_COMMAND = re.compile(r"(?:returncode|exit(?:ed with)?[ _]code)\W{1,3}[1-9]", re.IGNORECASE)
_WORDS_ONLY = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()


class Need(Record):
    """An exact value that a later step used, with where it came from."""

    value: str
    source: int
    """The last message of the span that held it."""
    tool: str = ""
    """The tool whose result that was, if it was one."""
    path: str = ""
    """Where in that result, if the value was a whole field."""
    used_at: int
    used_by: str
    """The tool that it was passed to."""
    argument: str


def find_needs(
    messages: Sequence[Message],
    tools: Sequence[ToolSchema],
    kept_from: int,
    at: int,
    until: int | None = None,
) -> list[Need]:
    """Find the needs of `messages[at:until]`, where the turns before `kept_from` are compressed."""
    return NeedFinder(messages[:until], tools).needs(kept_from, at)


def lost_needs(needs: Sequence[Need], context: Sequence[Message]) -> list[Need]:
    """Give the needs that a context does not hold."""
    text = "\n".join(map(render, context))
    return [need for need in needs if not holds(text, need.value)]


class NeedFinder:
    """Reads a run once, for the needs at any number of its boundaries."""

    def __init__(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> None:
        self._messages, self._tools = messages, tools
        self._actions = [actions_of(message) for message in messages]
        self._results = {result.position: result for result in observations(messages)}
        self._texts = [render(message) for message in messages]
        self._fixed = [i for i, m in enumerate(messages) if m.get("role") in ("system", "developer")]
        self._first_mentions: dict[str, int | None] = {}
        self._first_action = next((i for i, calls in enumerate(self._actions) if calls), 0)

    def needs(self, kept_from: int, at: int, until: int | None = None) -> list[Need]:
        """Find the values used in `messages[at:until]` that only the turns before `kept_from` held."""
        return list(self._carried(kept_from, at, until, even_if_shown_again=False))

    def reused(self, kept_from: int, at: int, until: int | None = None) -> list[Need]:
        """For a compaction that really happened: the needs, and those that the agent came by again first."""
        return list(self._carried(kept_from, at, until, even_if_shown_again=True))

    def _carried(
        self, kept_from: int, at: int, until: int | None, even_if_shown_again: bool
    ) -> Iterator[Need]:
        seen = set()
        kept = [range(kept_from, at), *(range(i, i + 1) for i in self._fixed if i < kept_from)]
        for position, tool, passed in self._uses(at, len(self._messages[:until])):
            value = passed.value
            # One file is one need, whether its path is given whole or from the working folder.
            name = "/".join(value.split("/")[-2:]) if passed.kind == "path" else value
            if name in seen:
                continue
            seen.add(name)
            # If the agent is the first to say it after the boundary, it can only have come from the span.
            first = None if even_if_shown_again else self._first(value, range(at, position))
            if first is not None and not self._is_reply(first):
                continue
            if any(self._first(value, positions) is not None for positions in kept):
                continue
            source, path = self._source(passed, kept_from)
            if source is not None and not holds(self._schemas, value):
                yield Need(
                    value=value,
                    source=source,
                    tool=self._results[source].call.tool if source in self._results else "",
                    path=path,
                    used_at=position,
                    used_by=tool,
                    argument=passed.argument,
                )

    def _uses(self, at: int, until: int) -> Iterator[tuple[int, str, Passed]]:
        for position in range(at, until):
            for call in self._actions[position]:
                for passed in dict.fromkeys(values_passed(call)):
                    if passed.kind == "argument" or self._was_learned(passed, position):
                        yield position, call.tool, passed

    def _is_reply(self, position: int) -> bool:
        return self._messages[position].get("role") == "assistant"

    def _was_learned(self, passed: Passed, position: int) -> bool:
        """Most of what a command holds is common knowledge, which the agent wrote before anyone showed it."""
        name = last_part(passed.value) if passed.kind == "path" else passed.value
        makers = self._makers.get(name, [])
        if position in makers or (passed.kind == "name" and not makers):
            return False
        if name not in self._first_mentions:
            self._first_mentions[name] = self._first(name, range(len(self._messages)))
        first = self._first_mentions[name]
        # The task and the working folder stay in the context.
        if first is None or not self._first_action <= first < position:
            return False
        if not self._is_reply(first):
            return passed.kind != "name"
        # Its own files and functions are work already done, and so is an option that mended a failure.
        before = self._results.get(first - 1)
        mended = passed.kind == "option" and before is not None and FAILED_COMMAND.search(before.text[:300])
        return first in makers or bool(mended)

    def _source(self, passed: Passed, kept_from: int) -> tuple[int | None, str]:
        places = self._fields.get(passed.value, [])
        if earlier := bisect_left(places, (kept_from, "")):
            return places[earlier - 1]
        # A plain word is a need only where a tool gave it as a field; in prose it may be chance.
        if passed.kind == "argument" and not next(exact_values(passed.value), None):
            return None, ""
        return self._first(passed.value, range(kept_from - 1, -1, -1)), ""

    def _first(self, value: str, positions: range) -> int | None:
        # Every form of a value has the words of its last part, but for dates and numbers.
        words = _words(last_part(value)) if value.strip("0123456789.-") else []
        likely = min((self._index.get(word, []) for word in words), key=len) if words else None
        if likely is not None:
            likely = [i for i in likely[:: positions.step] if i in positions]
        return next(
            (i for i in (positions if likely is None else likely) if holds(self._texts[i], value)), None
        )

    @cached_property
    def _index(self) -> dict[bytes, list[int]]:
        """The messages that hold each word, so that a run is not scanned again for each value."""
        index = defaultdict(list)
        for position, text in enumerate(self._texts):
            # In JSON text, the first word of a line follows the letter of `\n`.
            lines = text.replace("\\n", " ").replace("\\t", " ") if "\\" in text else ""
            for word in {*_words(text), *_words(lines)}:
                index[word].append(position)
        return index

    @cached_property
    def _schemas(self) -> str:
        return json.dumps(list(self._tools))

    @cached_property
    def _makers(self) -> dict[str, list[int]]:
        makers: dict[str, list[int]] = {}
        for position, calls in enumerate(self._actions):
            for name in (name for call in calls for name in made_by(call)):
                makers.setdefault(name, []).append(position)
        return makers

    @cached_property
    def _fields(self) -> dict[str, list[tuple[int, str]]]:
        """Where each value stands as a whole field of a result, in order."""
        places: dict[str, list[tuple[int, str]]] = {}
        for position, result in self._results.items():
            for field in fields_of(parse_json(result.text.strip())):
                places.setdefault(field.value, []).append((position, field.path))
        return places


def _words(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_WORDS_ONLY).split()
