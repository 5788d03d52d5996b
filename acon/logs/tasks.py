"""The file that `--tasks` names."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acon.errors import AconError
from acon.files import read_text
from acon.logs.source import MAX_NESTING, check_nesting

MAX_TASKS_BYTES = 100_000_000
EXAMPLE = 'Write one task a line, such as {"id": "refund-1", "prompt": "..."}.'
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def read_tasks(path: Path) -> list[dict[str, Any]]:
    """Each task as it was written."""
    tasks = []
    lines: dict[str, int] = {}
    for line, task in _values(read_text(path, MAX_TASKS_BYTES), path):
        name = task.get("id") if isinstance(task, dict) else None
        if isinstance(name, bool) or not isinstance(name, str | int | float) or not str(name).strip():
            raise AconError(f"{path}, line {line} has no `id` that is a string or a number. {EXAMPLE}")
        if str(name) in lines:
            raise AconError(
                f"{path}, line {line} repeats the id {name!r} of line {lines[str(name)]}. Make each unique."
            )
        lines[str(name)] = line
        tasks.append(task)
    if not tasks:
        raise AconError(f"{path} holds no tasks. {EXAMPLE}")
    return tasks


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each value with its line, whether they stand one a line, indented, or in one array."""
    body = text.strip()
    is_array = body[:1] == "[" and body[-1:] == "]"
    end, stop = (text.index("[") + 1, text.rindex("]")) if is_array else (0, len(text))
    decoder, line, counted = json.JSONDecoder(), 1, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < stop:
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            check_nesting([value])
        except RecursionError:
            raise AconError(f"{path}, line {line} is nested more than {MAX_NESTING} levels deep.") from None
        except ValueError as error:
            raise AconError(f"{path}, line {line} is not valid JSON ({error}). {EXAMPLE}") from None
        yield line, value
