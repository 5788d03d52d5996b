"""JSONPaths applied to a tool's result."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from acon.trajectory.messages import parse_json

Place = tuple[str | int, ...]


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
