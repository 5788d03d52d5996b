"""The file that `--tasks` names."""

import json
from pathlib import Path
from typing import Any

from acon.errors import AconError
from acon.files import read_text

MAX_TASKS_BYTES = 100_000_000


def read_tasks(path: Path) -> list[dict[str, Any]]:
    """Each task as it was written."""
    tasks = []
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(path, MAX_TASKS_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            task = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise AconError(f"{path}, line {number} is not JSON ({error}). Write one task a line.") from None
        if not isinstance(task, dict) or task.get("id") in (None, ""):
            raise AconError(f'{path}, line {number} has no id. Write each task as {{"id": ..., ...}}.')
        if (first := lines.setdefault(str(task["id"]), number)) != number:
            raise AconError(f"{path}, line {number} repeats the id of line {first}. Give each its own.")
        tasks.append(task)
    return tasks
