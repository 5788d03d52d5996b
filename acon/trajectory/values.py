"""The exact values in a text or a JSON result: what pins carry and what needs are made of."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

ValueKind = Literal["url", "path", "id"]

# Every repeat is bounded and starts at a word's edge, so a scan is linear in the text.
_VALUE = re.compile(
    r"""(?P<url>\b[a-z][a-z0-9+]{1,12}://[^\s"'<>`)\]\\]{1,500})
    | (?<![\w./~@#-]) (?:
        (?P<path>(?:~|\.{1,2})?/?(?:[\w.@-]{1,80}/){1,20}[\w.@-]{0,80}\.[A-Za-z]\w{0,7}(?![\w/])
          | (?:~|\.{1,2})?(?:/[\w.@-]{1,80}){2,20})
      | (?P<id>[\w.+-]{1,64}@[\w-]{1,60}\.[\w.-]{1,60}
          | \#?(?=[A-Za-z_-]{0,80}\d)[A-Za-z0-9][A-Za-z0-9_-]{3,80}(?![A-Za-z0-9_]))
    )""",
    re.VERBOSE | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MAX_DEPTH = 32


class Field(NamedTuple):
    """One leaf of a JSON result."""

    path: str
    """A JSONPath that selects this value and its like in any result of the same tool."""
    value: str


def exact_values(text: str) -> Iterator[tuple[ValueKind, str]]:
    """The URLs, paths and ids in free text, in order."""
    for match in _VALUE.finditer(text):
        kind: ValueKind = "url" if match["url"] else "path" if match["path"] else "id"
        yield kind, match[0].rstrip(".,;:-")


def scalar_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fields_of(data: Any, path: str = "$", depth: int = 0) -> Iterator[Field]:
    """Every leaf of parsed JSON. Text that is not JSON is one field, at `$`."""
    if depth > MAX_DEPTH or data is None:
        return
    if isinstance(data, dict):
        is_table = _keys_are_data(data)
        for key, item in data.items():
            step = "[*]" if is_table else f".{key}" if _NAME.fullmatch(key) else f"[{json.dumps(key)}]"
            yield from fields_of(item, path + step, depth + 1)
    elif isinstance(data, list):
        for item in data:
            yield from fields_of(item, f"{path}[*]", depth + 1)
    else:
        yield Field(path, scalar_text(data))


def _keys_are_data(data: dict[str, Any]) -> bool:
    """Whether an object maps ids or names to like items, so that its keys differ from task to task."""
    with_id = sum(re.search(r"\d{3}", key) is not None for key in data)
    not_names = sum(_NAME.fullmatch(key) is None for key in data)
    return with_id == len(data) or (len(data) > 8 and 3 * not_names > len(data))
