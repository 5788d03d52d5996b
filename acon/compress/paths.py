"""Reading a tool's JSON: by JSONPath, and leaf by leaf."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from acon.trajectory.messages import parse_json
from acon.trajectory.values import MAX_DEPTH, exact_values, scalar_text

Place = tuple[str | int, ...]
ANY = "*"
"""In a leaf's place, stands for a list's index or for a key that is an id."""
_ID_KEY = re.compile(r"\d{3}")


class Leaf(NamedTuple):
    """A string, number or boolean in parsed JSON. Null and what is empty have no text."""

    text: str
    place: Place = ()
    is_number: bool = False
    keys: tuple[str, ...] = ()
    """The ids that are keys on the way to it."""
    record: str = ""
    """For a field of an object in a list: that object's id, or else its number."""

    @property
    def name(self) -> str:
        """The nearest key above it."""
        return next((str(step) for step in reversed(self.place) if step != ANY), "")

    @property
    def place_in_record(self) -> Place:
        """Its place within the object that `record` names."""
        last = max((i for i, step in enumerate(self.place[:-1]) if step == ANY), default=-1)
        return self.place[last + 1 :]


def is_id(text: str) -> bool:
    """Whether the whole text is one id."""
    return len(text) <= 130 and next(exact_values(text), None) == ("id", text)


def leaves(data: Any, under: Place = ()) -> list[Leaf]:
    """The leaves of parsed JSON in order, or only those `under` a place. Other text is one leaf."""
    found = []

    def walk(part: Any, place: Place, keys: tuple[str, ...], record: str) -> None:
        only = under[len(place) : len(place) + 1]
        if not isinstance(part, dict | list):
            text = "" if part is None else scalar_text(part).strip()
            found.append(Leaf(text, place, isinstance(part, int | float), keys, record))
        elif not part or len(place) > MAX_DEPTH:
            found.append(Leaf("", place, False, keys, record))
        elif isinstance(part, list):
            for index in map(int, only or range(len(part))):
                number = str(index + 1) if len(part) > 1 else ""
                name = _own_id(part[index]) or number if isinstance(part[index], dict) else record
                walk(part[index], (*place, ANY), keys, name)
        else:
            for key in only or part:
                if _ID_KEY.search(name := str(key)) and is_id(name):
                    walk(part[key], (*place, ANY), (*keys, name), name)
                else:
                    walk(part[key], (*place, name), keys, record)

    walk(data, (), (), "")
    return found


def _own_id(record: dict[str, Any]) -> str:
    texts = (part for part in record.values() if isinstance(part, str))
    return (
        str(record["id"])[:80] if isinstance(record.get("id"), str | int) else next(filter(is_id, texts), "")
    )


def matches(path: str, data: Any) -> Iterator[tuple[Place, Any]]:
    """Where `path` leads in parsed JSON, and what is there. Other text has only `$`."""
    if path == "$":
        yield (), data
    elif not isinstance(data, str):
        import jsonpath

        try:
            yield from ((match.parts, match.obj) for match in _compiled(path).finditer(data))
        except (jsonpath.JSONPathError, RecursionError):
            # A result nested past the library's limit gives up what was found before that depth.
            return


def project(text: str, paths: Iterable[str]) -> str:
    """Only those fields, in their places. A result that has none of them, such as an error, stays whole."""
    data = parse_json(text)
    places = {place for path in paths for place, _ in matches(path, data)}
    if not places or () in places:
        return text
    ways = {place[:depth] for place in places for depth in range(1, len(place) + 1)}

    def kept(part: Any, place: Place) -> Any:
        if place in places:
            return part
        if isinstance(part, dict):
            return {key: kept(inner, (*place, key)) for key, inner in part.items() if (*place, key) in ways}
        return [kept(inner, (*place, index)) for index, inner in enumerate(part) if (*place, index) in ways]

    return json.dumps(kept(data, ()), ensure_ascii=False, separators=(",", ":"))


@lru_cache(maxsize=4096)
def _compiled(path: str) -> Any:
    import jsonpath

    return jsonpath.compile(path, strict=True)
