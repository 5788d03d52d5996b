"""The file that `--labels` names: outcomes by id."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from acon.errors import AconError
from acon.files import read_text
from acon.logs import spellings
from acon.logs.items import Row
from acon.logs.json_values import json_values
from acon.logs.run import Run
from acon.logs.spellings import FAILED, NO, PASSED, YES, as_reward, by_name, squeezed, text_at

MAX_LABELS_BYTES = 50_000_000
MAX_ROWS = 500_000
MAX_TITLE_ROWS = 20
DELIMITERS = "\t;|,"  # The comma is last, since it may be a decimal point.
IDS = (
    *spellings.RUN,
    *spellings.TASK,
    *("id", "task", "instance", "run", "session", "file", "filename", "name"),
)
OUTCOMES = (*spellings.OUTCOME, "status")
UNKNOWN = {"", "na", "nan", "null", "none", "unknown", "error", "skipped"}
VERDICTS = PASSED | FAILED | UNKNOWN
WRAPPERS = ("labels", "results", "outcomes")
EXAMPLE = "Write a header such as `id,success`, then one line for each run or task."

Cells = Iterator[tuple[int, list[str]]]
"""The rows of a table, each with its line."""


class Label(NamedTuple):
    """One outcome from a labels file, with the trial and the kind of run that it is limited to."""

    reward: float
    trial: str
    compressed: bool | None
    place: str


class Labels:
    """The outcomes in a CSV or JSON file, which it gives to the runs that they name."""

    def __init__(self, path: Path) -> None:
        self._labels: dict[str, list[Label]] = {}
        self._used: set[str] = set()
        try:
            rows = list(islice(_rows(read_text(path, MAX_LABELS_BYTES), path), MAX_ROWS + 1))
            if len(rows) > MAX_ROWS:
                raise AconError(f"{path} has more than the limit of {MAX_ROWS:,} labels.")
            for line, row in rows:
                self._add(by_name(row), f"{path}, line {line}")
        except (csv.Error, OverflowError) as error:
            raise AconError(f"Cannot read {path} as labels: {error}. {EXAMPLE}") from None
        if not self._labels:
            raise AconError(f"{path} holds no labels. {EXAMPLE}")

    @property
    def unmatched(self) -> list[str]:
        """The ids that no run has had so far."""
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
        if reward is None or not spellings.is_on_scale(reward):
            raise AconError(
                f"{place}: {str(written)[:40]!r} is no outcome for {name!r}. Write true or false, pass or "
                "fail, or a number from 0 to 1. For a `score` on another scale, add a `max_score` column."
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


def _rows(text: str, path: Path) -> Iterator[tuple[int, Row]]:
    if text.lstrip()[:1] not in ("{", "["):
        return _csv_rows(text, path)
    values = json_values(text, path, "Correct it, or save the labels as CSV.")
    return ((line, row) for line, value in values for row in _json_rows(value, path))


def _json_rows(data: Any, path: Path) -> Iterable[Row]:
    if isinstance(data, list):
        return (row for item in data for row in _json_rows(item, path))
    if not isinstance(data, dict):
        return []
    named = by_name(data)
    lists = {key.removesuffix("ids"): ids for key, ids in named.items() if isinstance(ids, list) and ids}
    tables = [rows for rows in lists.values() if isinstance(rows[0], dict)]
    # SWE-bench reports list ids by outcome.
    if listed := {k: ids for k, ids in lists.items() if k in YES | NO and not isinstance(ids[0], dict)}:
        return ({"id": name, "outcome": outcome} for outcome, ids in listed.items() for name in ids)
    if text_at(named, IDS) and any(key in named for key in OUTCOMES):
        return [data]
    if tables:
        return _json_rows(tables, path)
    if isinstance(named.get("resolved"), bool):
        return [{"id": path.resolve().parent.name, **data}]
    if wrapped := [named[key] for key in WRAPPERS if isinstance(named.get(key), dict)]:
        return _json_rows(wrapped, path)
    if text_at(named, IDS):
        return []
    return ({**v, "run_id": k} if isinstance(v, dict) else {"id": k, "outcome": v} for k, v in data.items())


def _csv_rows(text: str, path: Path) -> Iterator[tuple[int, Row]]:
    for delimiter in DELIMITERS:
        rows = _cells(text, delimiter)
        for _, header in islice(rows, MAX_TITLE_ROWS):
            names = set(map(squeezed, header))
            if names & set(IDS) and names & set(OUTCOMES):
                return _under(header, rows, path)
    for delimiter in DELIMITERS:
        top = [row for _, row in islice(_cells(text, delimiter), MAX_TITLE_ROWS)]
        if top and all(len(row) == 2 for row in top):
            return _two_columns(top, _cells(text, delimiter), path)
    raise AconError(f"{path} has no header that names an id and an outcome. {EXAMPLE}")


def _two_columns(top: list[list[str]], rows: Cells, path: Path) -> Iterator[tuple[int, Row]]:
    """Read a table of two columns, which may have no header or one with other names."""
    title, *rest = (squeezed(row[1]) for row in top)
    has_header = as_reward(top[0][1]) is None and title not in UNKNOWN
    # Under a title such as `failed` or `cost`, neither `true` nor 1 is a success.
    is_doubtful = title in FAILED | {"error"} or (has_header and title not in OUTCOMES)
    if is_doubtful and set(rest) - VERDICTS:
        raise AconError(f"{path}: cannot tell what the column {top[0][1][:40]!r} means. {EXAMPLE}")
    return _under(["id", "outcome"], islice(rows, has_header, None), path)


def _cells(text: str, delimiter: str) -> Cells:
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip())


def _under(header: list[str], rows: Cells, path: Path) -> Iterator[tuple[int, Row]]:
    for line, row in rows:
        if any(row[len(header) :]):
            raise AconError(f"{path}, line {line} has more cells than the header. Quote its commas.")
        if row != header:
            yield line, dict(zip(header, row, strict=False))
