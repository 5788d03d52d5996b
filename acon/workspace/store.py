"""A JSON Lines file of records, each with an id."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Generic, TypeVar

import jsonlines

from acon.errors import AconError
from acon.files import Record, check_merged, keep_one_side, replacing, stored, too_deep, validate

R = TypeVar("R", bound=Record)


class Store(Generic[R]):
    """A file that is read as a stream, so that memory does not grow with the file. Writers hold the lock."""

    def __init__(self, path: Path, kind: type[R]) -> None:
        self.path = path
        self._kind = kind

    def __iter__(self) -> Iterator[R]:
        for number, row in enumerate(self._rows(), 1):
            yield validate(self._kind, row, f"{self.path}, record {number}")

    def put(self, records: Iterable[R], merge: Callable[[R, R], R] = lambda old, new: new) -> None:
        """Add records. Where an id is already there, `merge` makes one record of the old and the new."""
        with TemporaryFile() as spool:
            places = {}
            for row in map(stored, records):
                places[row["id"]] = spool.tell()
                spool.write(_line(row).encode(errors="backslashreplace"))
            if not places:
                return

            def take(record_id: str) -> str:
                spool.seek(places.pop(record_id))
                return spool.readline().decode()

            with replacing(self.path) as file:
                for record in self:
                    if (record_id := vars(record)["id"]) in places:
                        record = merge(record, self._kind.model_validate(json.loads(take(record_id))))
                    file.write(_line(stored(record)))
                file.writelines(map(take, list(places)))

    def _rows(self) -> Iterator[dict[str, Any]]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            try:
                yield from jsonlines.Reader(file, loads=json.loads).iter(type=dict, skip_empty=True)
            except jsonlines.InvalidLineError as error:
                check_merged(str(error.line), self.path, keep_one_side(self.path))
                raise AconError(f"{self.path}: {error}. Delete that line, or restore it from git.") from None
            except RecursionError:
                raise AconError(f"{too_deep(self.path)}. Restore it from git.") from None


def _line(row: dict[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"
