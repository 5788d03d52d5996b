"""Printing to a terminal. Text from logs and models is shown, never obeyed."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """With control characters spelled out, so that escape codes do nothing."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def styled(text: object, **style: Any) -> str:
    return typer.style(plain(text), **style)


def say(text: object = "") -> None:
    """A result."""
    typer.echo(plain(text))


def note(text: object) -> None:
    """Progress or advice, which stays out of a pipe."""
    typer.echo(plain(text), err=True)


def print_json(data: Any) -> None:
    sys.stdout.write(json.dumps(data, indent=2) + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns that are never cut short, so that ids can be copied and lines piped."""
    cells = [list(header), *([plain(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    typer.echo("\n".join([typer.style(lines[0], bold=True), *lines[1:]]))
