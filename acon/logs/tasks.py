"""The file that `--tasks` names."""

from pathlib import Path
from typing import Any

from acon.errors import AconError
from acon.files import read_text
from acon.logs.json_values import json_values

MAX_TASKS_BYTES = 100_000_000
EXAMPLE = 'Write one task a line, such as {"id": "refund-1", "prompt": "..."}.'


def read_tasks(path: Path) -> list[dict[str, Any]]:
    """The tasks in a JSON or JSON Lines file, as they were written. Each must have an `id` of its own."""
    tasks = []
    lines: dict[str, int] = {}
    for line, task in json_values(read_text(path, MAX_TASKS_BYTES), path, EXAMPLE):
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
