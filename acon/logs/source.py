"""Finding log files, and reading each as a stream of JSON objects within fixed limits."""

import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO, RawIOBase
from pathlib import Path
from typing import Any, cast

from acon.files import DRAFT_SUFFIX, MAX_CONTAINERS, MAX_NESTING, has_too_many_containers, too_deep
from acon.logs.items import Row, is_item

STDIN = Path("-")
MAX_JSON_BYTES = 100_000_000
MAX_GZIP_RATIO = 200
GZIP_ALLOWANCE = 10_000_000
MAX_BAD_LINES = 1000
NOT_LOG_FOLDERS = {".git", ".acon", ".venv", "node_modules", "__pycache__"}
NOT_A_LOG = "not a log in a format that acon reads"
# Readers index into whatever JSON they are given; these mean it was not what its format promises.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

_SPACE = re.compile(r"\s*")


class Unreadable(Exception):
    """The reason to stop reading a file."""


@dataclass
class LogFile:
    """One file that is being read, with the problems found in it so far."""

    path: Path
    problems: list[str] = field(default_factory=list)
    """Why parts of the file were left out."""
    bad_lines: list[int] = field(default_factory=list)

    @property
    def stem(self) -> str:
        """The file's name without log extensions such as `.traj.json.gz`."""
        return re.sub(r"(\.(traj|trajectory|trace|json|jsonl|ndjson|log|gz))+$", "", self.path.name)

    def rows(self) -> Iterator[Row]:
        """The objects of a JSON Lines file, a JSON array or one JSON document."""
        with self._open() as file:
            for value in self._values(file):
                items = value if isinstance(value, list) else [value]
                if items is value and any(map(is_item, items[:3])):
                    yield {"messages": items}
                else:
                    rows = ({"messages": item} if isinstance(item, list) else item for item in items)
                    yield from (row for row in rows if isinstance(row, dict))

    @contextmanager
    def guard(self, what: str) -> Iterator[None]:
        """Record an error in the block as a problem with `what`, so that a bad record costs only itself."""
        try:
            yield
        except RecursionError:
            self.problems.append(too_deep(what))
        except MALFORMED as error:
            detail = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            self.problems.append(f"{what} is malformed ({detail[:120]})")

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with nullcontext(sys.stdin.buffer) if self.path == STDIN else self.path.open("rb") as opened:
                packed = _Counted(opened)
                file = BufferedReader(packed, 1 << 16)
                if file.peek(2)[:2] == b"\x1f\x8b":
                    file = BufferedReader(_Counted(gzip.GzipFile(fileobj=file), packed), 1 << 16)
                yield file
        except (OSError, EOFError, zlib.error) as error:
            raise Unreadable(f"cannot be read ({getattr(error, 'strerror', None) or error})") from None

    def _values(self, file: BufferedReader) -> Iterator[Any]:
        head = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
        if not head.strip():
            raise Unreadable("empty")
        if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
            raise Unreadable("not UTF-8 text. If it is a log, save it as UTF-8")
        if head.lstrip()[:1] not in b"{[" and b'\n{"' not in head:
            raise Unreadable(NOT_A_LOG)
        head += _checked(file.readline(MAX_JSON_BYTES + 1))
        if _is_one_document(head, file):
            yield from self._documents(_checked(head + file.read(MAX_JSON_BYTES + 1)))
        else:
            yield from self._lines(BytesIO(head), file)

    def _lines(self, *parts: BytesIO | BufferedReader) -> Iterator[Any]:
        number = 0
        for part in parts:
            while line := _checked(part.readline(MAX_JSON_BYTES + 1)):
                number += 1
                try:
                    yield from () if line.isspace() else [json.loads(line)]
                except (ValueError, RecursionError):
                    self._bad_line(number)

    def _documents(self, data: bytes) -> Iterator[Any]:
        """One indented document, or several one after another."""
        try:
            text, decoder = data.decode(), json.JSONDecoder()
        except UnicodeDecodeError as error:
            raise Unreadable(f"not UTF-8 text (byte {error.start}). Save it as UTF-8") from None
        end = len(text) - len(text.lstrip())
        while end < len(text):
            try:
                value, end = decoder.raw_decode(text, end)
            except RecursionError:
                raise Unreadable(too_deep("a value")) from None
            except ValueError as error:
                raise Unreadable(f"not valid JSON ({error})") from None
            yield value
            end = cast(re.Match[str], _SPACE.match(text, end)).end()

    def _bad_line(self, number: int) -> None:
        self.bad_lines.append(number)
        if len(self.bad_lines) >= MAX_BAD_LINES:
            raise Unreadable(f"gave up after {MAX_BAD_LINES:,} lines that are not JSON")


class _Counted(RawIOBase):
    """Counts the bytes read, and stops where they are out of all proportion to those of `packed`."""

    def __init__(self, file: Any, packed: "_Counted | None" = None) -> None:
        self._file, self._packed, self.count = file, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # One short read at a time, so that a cut `.gz` gives all that it holds.
        size: int = self._file.readinto1(memoryview(buffer)[: 1 << 20])
        self.count += size
        if self._packed and self.count > GZIP_ALLOWANCE + MAX_GZIP_RATIO * self._packed.count:
            raise Unreadable(f"expands to more than {MAX_GZIP_RATIO} times its size. Unpack it first")
        return size


def _is_one_document(head: bytes, file: BufferedReader) -> bool:
    """Whether the first line opens a value that later lines go on with, or is all there is."""
    first, _, rest = head.strip().partition(b"\n")
    following = (rest.lstrip() or file.peek(1).lstrip())[:1]
    return first[:1] in b"{[" and (first.rstrip()[-1:] in b"[{,:" or following in b",]}")


def _checked(data: bytes) -> bytes:
    if len(data) > MAX_JSON_BYTES or has_too_many_containers(data):
        raise Unreadable(
            f"one JSON value is past the limit of {MAX_JSON_BYTES // 10**6} MB or {MAX_CONTAINERS:,} "
            "objects and arrays. Save it as JSON Lines, one run a line"
        )
    return data


def check_nesting(data: Any) -> None:
    """Raise `RecursionError` for data so deep that storing or sending it would overflow the stack."""
    level = [data]
    for _ in range(MAX_NESTING):
        inside = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for items in inside for item in items if isinstance(item, dict | list)]):
            return
    raise RecursionError


def log_files(path: Path) -> Iterator[LogFile]:
    """A file itself, or all that a folder holds, in a fixed order."""
    if path == STDIN or not path.is_dir():
        yield LogFile(path)
        return
    closed: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=closed.append):
        folders[:] = sorted(f for f in folders if f not in NOT_LOG_FOLDERS and not f.endswith(DRAFT_SUFFIX))
        # Opening a pipe or a device that happens to lie in the folder would wait forever.
        yield from (LogFile(file) for name in sorted(names) if (file := Path(folder, name)).is_file())
    yield from (LogFile(Path(error.filename)) for error in closed)
