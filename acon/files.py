"""Reading what users write, and writing what acon stores, without ever leaving half a file."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from io import BytesIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from acon.errors import AconError

FORMAT = 2
MAX_TEXT_BYTES = 1_000_000
MAX_RECORD_BYTES = 20_000_000
MAX_CONTAINERS = 3_000_000
"""Once parsed, a JSON object or array takes some fifty times the bytes that spell it."""
MAX_NESTING = 100
DRAFT_SUFFIX = ".acon-draft"


class Record(BaseModel):
    """Immutable data in which an unknown key is a mistake."""

    # Building validators on first use keeps commands that never touch a class from paying for it.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Settings(Record):
    """A record that people type, so a misspelled key gets a suggestion."""

    @model_validator(mode="before")
    @classmethod
    def _suggest(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting {key!r}. {suggest(key, list(cls.model_fields))}")
        return data


R = TypeVar("R", bound=BaseModel)


def suggest(word: str, choices: list[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def digest(data: Any, length: int = 64) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:length]


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise AconError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise AconError(f"{path} is larger than the limit of {max_bytes:,} bytes for this kind of file.")
    if has_too_many_containers(data):
        raise AconError(f"{path} holds more than the limit of {MAX_CONTAINERS:,} objects and arrays.")
    try:
        return TextIOWrapper(BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise AconError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def has_too_many_containers(data: bytes) -> bool:
    return len(data) > MAX_CONTAINERS and data.count(b"{") + data.count(b"[") > MAX_CONTAINERS


def too_deep(place: object) -> str:
    return f"{place} is nested more than {MAX_NESTING} levels deep"


def check_format(found: Any, place: object) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise AconError(f"{place} has format {found}, and this acon reads up to {FORMAT}. Upgrade acon.")


def validate(kind: type[R], data: Any, place: object) -> R:
    """`data` as a `kind`, or an error that names `place` and the field."""
    check_format(data.get("format") if isinstance(data, dict) else None, place)
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = filter(None, [str(place), ".".join(map(str, first["loc"]))])
        raise AconError(f"{': '.join(where)}: {first['msg'].removeprefix('Value error, ')}") from None


def check_merged(text: str, place: object, remedy: str = "Edit it to keep the lines that you want.") -> None:
    if text.startswith("<<<<<<< ") or "\n<<<<<<< " in text:
        raise AconError(f"{place} holds a git merge conflict: two branches both wrote it. {remedy}")


def keep_one_side(path: Path) -> str:
    """A later version of the other branch merges cleanly, and would then name the wrong parent."""
    return (
        f"Keep one branch's side of the whole folder: `git restore --source=HEAD --staged --worktree "
        f"{path.parent}`. Then run again the acon commands that made the other branch's changes."
    )


def read_record(kind: type[R], path: Path) -> R:
    text = read_text(path, MAX_RECORD_BYTES)
    check_merged(text, path, keep_one_side(path))
    try:
        return validate(kind, json.loads(text), path)
    except RecursionError:
        raise AconError(f"{too_deep(path)}. Restore it from git.") from None
    except ValueError as error:
        raise AconError(f"{path} is not valid JSON: {error}. Restore it from git.") from None


def stored(record: BaseModel) -> dict[str, Any]:
    """A record as it goes to disk: its format first, and no defaults to clutter a diff."""
    return {"format": FORMAT, **record.model_dump(mode="json", exclude_defaults=True, exclude={"format"})}


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, json.dumps(stored(record), indent=2, ensure_ascii=False) + "\n")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(DRAFT_SUFFIX, ".", path.parent) as folder:
            # A killed process leaves the folder behind, and this keeps it out of the next commit.
            Path(folder, ".gitignore").write_bytes(b"*\n")
            draft = Path(folder, "draft")
            # Logs hold lone surrogates; written as \uXXXX they are valid JSON and read back unchanged.
            with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        if not error.filename or DRAFT_SUFFIX in str(error.filename):
            error.filename = str(path)
        raise


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left. The caller sees to it that no one is writing in `folder`."""
    for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
        shutil.rmtree(draft, ignore_errors=True)
