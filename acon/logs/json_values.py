"""The JSON values of a file that a person wrote."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acon.errors import AconError
from acon.files import too_deep
from acon.logs.source import check_nesting

_BETWEEN = re.compile(r"[\s,\ufeff]*")


def json_values(text: str, path: Path, remedy: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, whether they stand one a line, indented, or in one array."""
    body = text.strip()
    is_array = body[:1] == "[" and body[-1:] == "]"
    end, stop = (text.index("[") + 1, text.rindex("]")) if is_array else (0, len(text))
    decoder, line, counted = json.JSONDecoder(), 1, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < stop:
        line, counted = line + text.count("\n", counted, start), start
        place = f"{path}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start)
            check_nesting([value])
        except RecursionError:
            raise AconError(f"{too_deep(place)}.") from None
        except ValueError as error:
            raise AconError(f"{place} is not valid JSON ({error}). {remedy}") from None
        yield line, value
