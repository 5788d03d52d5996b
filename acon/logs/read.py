"""From files and folders to trajectories."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acon.errors import AconError
from acon.files import digest
from acon.logs.redact import redact_trajectory
from acon.trajectory.messages import text_of
from acon.trajectory.records import Trajectory
from acon.trajectory.shapes import to_chat


class Skipped(NamedTuple):
    path: str
    reason: str


class Reading:
    """Streams trajectories. Once it has been read to the end, it also says what was left out."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.skipped: list[Skipped] = []
        self.unmatched_labels: list[str] = []

    def __iter__(self) -> Iterator[Trajectory]:
        found = False
        for path in self._paths:
            for file in sorted(path.rglob("*.json*")) if path.is_dir() else [path]:
                try:
                    for row in _rows(sys.stdin.read() if str(file) == "-" else file.read_text()):
                        yield _trajectory(row)
                        found = True
                except (ValueError, KeyError, TypeError):
                    self.skipped.append(Skipped(str(file), "not a log in a known format"))
        if not found:
            raise AconError("No trajectory was found.")


def read_logs(paths: Sequence[Path], labels: Path | None = None) -> Reading:
    for path in paths:
        if str(path) != "-" and not path.exists():
            raise AconError(
                f"{path} does not exist. Name a log file, a folder of logs, or - for standard input."
            )
    return Reading(paths)


def _rows(text: str) -> list[Any]:
    try:
        data = json.loads(text)
    except ValueError:
        data = [json.loads(line) for line in text.split("\n") if line.strip()]
    rows = data if isinstance(data, list) else [data]
    return [{"messages": rows}] if rows and "role" in rows[0] else rows


def _trajectory(row: dict[str, Any]) -> Trajectory:
    messages = to_chat(row.get("traj") or row["messages"])
    opening = digest([text_of(message) for message in messages[:2]], 12)
    trajectory = Trajectory(
        id=digest(row, 16),
        task=str(row.get("task_id", row.get("task", opening))),
        messages=messages,
        tools=row.get("tools") or [],
        reward=row.get("reward"),
        compressed=bool(row.get("compressed")),
        source="tau-bench" if "traj" in row else "openai-chat",
    )
    return redact_trajectory(trajectory)
