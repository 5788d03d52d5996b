"""Reading what users write, and writing what acon stores, without ever leaving half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from acon.errors import AconError

FORMAT = 1
MAX_TEXT_BYTES = 1_000_000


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
        if path.stat().st_size > max_bytes:
            raise AconError(f"{path} is larger than the limit of {max_bytes:,} bytes for this kind of file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AconError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except OSError as error:
        raise AconError(f"Cannot read {path}: {error.strerror}.") from None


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


def check_merged(text: str, place: object) -> None:
    if text.startswith("<<<<<<< ") or "\n<<<<<<< " in text:
        raise AconError(
            f"{place} holds a git merge conflict: two branches both wrote it. Keep one side (`git checkout "
            "--ours FILE`), then run `acon optimize` or `acon edit` to make the other side's change again."
        )


def read_record(kind: type[R], path: Path) -> R:
    text = read_text(path, max_bytes=20 * MAX_TEXT_BYTES)
    check_merged(text, path)
    try:
        return validate(kind, json.loads(text), path)
    except (ValueError, RecursionError) as error:
        raise AconError(f"{path} is not valid JSON: {error}. Restore it from git.") from None


def stored(record: BaseModel) -> dict[str, Any]:
    """A record as it goes to disk: its format first, and no defaults to clutter a diff."""
    return {"format": FORMAT, **record.model_dump(mode="json", exclude_defaults=True)}


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, json.dumps(stored(record), indent=2, ensure_ascii=False) + "\n")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        # Logs hold lone surrogates; written as \uXXXX they are valid JSON and read back unchanged.
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
