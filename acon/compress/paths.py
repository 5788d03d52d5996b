"""Reading a tool's JSON: by JSONPath, and leaf by leaf."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, cast

from acon.trajectory.messages import parse_json
from acon.trajectory.values import MAX_DEPTH, exact_values, scalar_text

Place = tuple[str | int, ...]
ANY = "*"
"""In a leaf's place, stands for a list's index or for a key that is an id."""
_ID_KEY = re.compile(r"\S*\d{3}\S*")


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


def leaves(data: Any, under: Place = (), above: Leaf = Leaf("")) -> Iterator[Leaf]:  # noqa: B008
    """The leaves of parsed JSON in order, or only those `under` a place. Other text is one leaf."""
    if not data or not isinstance(data, dict | list) or len(above.place) > MAX_DEPTH:
        text = "" if data is None or isinstance(data, dict | list) else scalar_text(data).strip()
        yield above._replace(text=text, is_number=isinstance(data, int | float))
        return
    for step in under[:1] or (data if isinstance(data, dict) else range(len(data))):
        inner, leaf = cast(Any, data)[step], above._replace(place=(*above.place, ANY))
        if isinstance(data, list):
            if isinstance(inner, dict):
                leaf = leaf._replace(record=_own_id(inner) or (str(int(step) + 1) if len(data) > 1 else ""))
        elif _ID_KEY.fullmatch(key := str(step)) and is_id(key):
            leaf = leaf._replace(keys=(*above.keys, key), record=key)
        else:
            leaf = above._replace(place=(*above.place, key))
        yield from leaves(inner, under[1:], leaf)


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
