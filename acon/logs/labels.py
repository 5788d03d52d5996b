"""The file that `--labels` names: outcomes by id."""

import csv
import json
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from acon.errors import AconError
from acon.files import read_text
from acon.logs import spellings
from acon.logs.items import Row
from acon.logs.run import Run
from acon.logs.spellings import as_reward, by_name, squeezed, text_at

MAX_LABELS_BYTES = 50_000_000
IDS = (
    *spellings.RUN,
    *spellings.TASK,
    "id",
    "task",
    "instance",
    "run",
    "session",
    "file",
    "filename",
    "name",
)
OUTCOMES = (*spellings.OUTCOME, "status")
UNKNOWN = {"", "na", "nan", "null", "none", "unknown", "error", "skipped"}
EXAMPLE = "Write a header such as `id,success`, then one line for each run or task."


class Label(NamedTuple):
    reward: float
    trial: str
    compressed: bool | None
    place: str


class Labels:
    def __init__(self, path: Path) -> None:
        self._labels: dict[str, list[Label]] = {}
        self._used: set[str] = set()
        try:
            for place, row in _rows(read_text(path, MAX_LABELS_BYTES), path):
                self._add(by_name(row), f"{path}, {place}")
        except (csv.Error, RecursionError, OverflowError) as error:
            raise AconError(f"Cannot read {path} as labels: {error}. {EXAMPLE}") from None
        if not self._labels:
            raise AconError(f"{path} holds no labels. {EXAMPLE}")

    @property
    def unmatched(self) -> list[str]:
        return [name for name in self._labels if name not in self._used]

    def apply(self, run: Run, names: Sequence[str]) -> None:
        """Give the run the outcome of the first of its names that has one."""
        for name in names:
            found = [label for label in self._labels.get(name, ()) if label.trial in ("", run.trial)]
            if len(found) > 1:
                found = [label for label in found if label.compressed in (None, run.compressed)]
            if found:
                label = max(found, key=lambda label: bool(label.trial))
                run.reward, run.compressed = label.reward, run.compressed or bool(label.compressed)
                self._used.update(names)
                return

    def _add(self, named: Row, place: str) -> None:
        name = text_at(named, IDS)
        written = next((named[key] for key in OUTCOMES if key in named), "")
        if isinstance(written, str) and squeezed(written) in UNKNOWN:
            return
        reward = spellings.reward_of(named)
        reward = as_reward(written) if reward is None else reward
        if not name:
            raise AconError(f"{place} has an outcome but no id. {EXAMPLE}")
        if reward is None or reward > 1:
            raise AconError(
                f"{place}: {str(written)[:40]!r} is no outcome. Write true or false, pass or fail, or a "
                "number from 0 to 1."
            )
        label = Label(reward, text_at(named, spellings.TRIAL), spellings.compressed_of(named), place)
        others = self._labels.setdefault(name, [])
        for other in others:
            if (other.trial, other.compressed) == (label.trial, label.compressed):
                if other.reward != reward:
                    raise AconError(
                        f"{place} and {other.place} give {name!r} different outcomes. Keep one, or add a "
                        "`trial` column."
                    )
                return
        others.append(label)


def _rows(text: str, path: Path) -> Iterator[tuple[str, Row]]:
    if text.lstrip()[:1] not in ("{", "["):
        yield from _csv_rows(text, path)
        return
    try:
        documents = [("", json.loads(text))]
    except ValueError as whole:
        if text.lstrip().partition("\n")[0].rstrip()[-1:] in "{[":
            raise AconError(f"{path} is not valid JSON ({whole}). Correct it, or save it as CSV.") from None
        documents = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                documents += [(f"line {number}", json.loads(line))] if line.strip() else []
            except ValueError as error:
                raise AconError(f"{path} is neither JSON nor JSON Lines (line {number}: {error}).") from None
    for place, document in documents:
        for number, row in enumerate(_json_rows(document, path), 1):
            yield place or f"record {number}", row


def _json_rows(data: Any, path: Path) -> list[Row]:
    if isinstance(data, list):
        return [row for item in data for row in _json_rows(item, path)]
    if not isinstance(data, dict):
        return []
    named = by_name(data)
    # SWE-bench reports list ids by outcome.
    lists = {key.removesuffix("ids"): ids for key, ids in named.items() if isinstance(ids, list)}
    listed = [
        {"id": name, "outcome": key}
        for key, ids in lists.items()
        if key in spellings.YES | spellings.NO
        for name in ids
        if not isinstance(name, dict)
    ]
    if listed:
        return listed
    if text_at(named, IDS) and any(key in named for key in OUTCOMES):
        return [data]
    if tables := [rows for rows in lists.values() if rows and isinstance(rows[0], dict)]:
        return _json_rows(tables, path)
    if isinstance(named.get("resolved"), bool):
        return [{"id": path.resolve().parent.name, **data}]
    if wrapped := [
        named[key] for key in ("labels", "results", "outcomes") if isinstance(named.get(key), dict)
    ]:
        return _json_rows(wrapped, path)
    if text_at(named, IDS):
        return []
    return [{**v, "run_id": k} if isinstance(v, dict) else {"id": k, "outcome": v} for k, v in data.items()]


def _csv_rows(text: str, path: Path) -> Iterator[tuple[str, Row]]:
    tables = []
    for delimiter in ",;\t|":
        reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        tables.append(rows)
        for start, (_, header) in enumerate(rows[:20]):
            names = set(map(squeezed, header))
            if names & set(IDS) and names & set(OUTCOMES):
                for number, row in rows[start + 1 :]:
                    if any(row[len(header) :]):
                        raise AconError(
                            f"{path}, line {number} has more cells than the header. Quote its commas."
                        )
                    if row != header:
                        yield f"line {number}", dict(zip(header, row, strict=False))
                return
    # With two columns, what each holds is plain whatever the header calls them, or with no header.
    for rows in tables:
        if rows and all(len(row) == 2 for _, row in rows) and as_reward(rows[-1][1][1]) is not None:
            body = rows[1:] if as_reward(rows[0][1][1]) is None else rows
            yield from ((f"line {number}", {"id": row[0], "outcome": row[1]}) for number, row in body)
            return
    raise AconError(f"{path} has no header that names an id and an outcome. {EXAMPLE}")
