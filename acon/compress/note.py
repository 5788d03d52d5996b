"""The note that stands in for removed turns: a label, the summary and the pinned values."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

from acon.compress.pins import Value
from acon.trajectory.tokens import count_text
from acon.trajectory.values import exact_values

VALUES = "[Exact values]"
LEAST_DISTINCT = 3
"""A shorter value, such as a count, means nothing away from its field, so it is never taken as shown."""
MOST_MISSES = 20
_BARE = re.compile(r'[^\s";=]+')
_WORD = re.compile(r'(?:([^\s";=]+)=)?("(?:[^"\\]|\\.)*"|[^\s";=]+)')


def write_note(label: str, summary: str, values: Sequence[Value], pointer: str = "") -> str:
    listed = [VALUES, list_values(values)] if values else []
    return "\n".join(filter(None, [f"{label} {pointer}".strip(), summary, *listed]))


def read_note(note: str) -> tuple[str, list[Value]]:
    """The summary and the values of a note that this process did not write."""
    summary, _, listed = note.partition("\n")[2].partition(VALUES + "\n")
    values = []
    for line in listed.split("\n"):
        source, _, rest = line.partition("): " if re.match(r"[^\s:(]*\(", line) else ": ")
        source += ")" * ("(" in source)
        field = ""
        for match in _WORD.finditer(rest):
            field = match[1] or field
            values.append(Value(_unquoted(match[2]), source, field))
    return summary.strip(), [*(Value(text, "summary") for _, text in exact_values(summary)), *values]


def list_values(values: Sequence[Value]) -> str:
    """One line for each source, oldest first: `get_order(W1): status=open item_id=11 12`."""
    lines = []
    for source, alike in groupby(values, lambda value: value.source):
        fields: dict[str, list[str]] = {"": []}
        for value in alike:
            fields.setdefault(re.sub(r'[\s";=]', "_", value.field), []).append(_quoted(value.text))
        parts = (
            f"{field}={' '.join(texts)}" if field else " ".join(texts) for field, texts in fields.items()
        )
        lines.append(f"{source}: {' '.join(filter(None, parts))}")
    return "\n".join(lines)


def fit_values(batches: Sequence[Sequence[Value]], shown: str, tokens: int) -> list[Value]:
    """The values to list in `tokens`, oldest first. Earlier pins win, and then newer results."""
    values = [(age, value) for age, batch in enumerate(batches) for value in batch]
    order = sorted(range(len(values)), key=lambda index: (values[index][1].rank, -values[index][0], index))
    chosen: list[int] = []
    seen: set[object] = set()
    used = misses = 0
    for index in order:
        age, value = values[index]
        is_distinct = len(value.text) >= LEAST_DISTINCT
        identity = value.text if is_distinct else value[:3]
        if identity in seen or (is_distinct and shows(shown, value.text)):
            continue
        heading = "" if (age, value.source) in seen else f"\n{value.source}:"
        field = "" if not value.field or (age, value.source, value.field) in seen else f"{value.field}="
        cost = count_text(f"{heading} {field}{_quoted(value.text)}")
        # The sum of the parts is a little off, so near the limit the whole list is counted.
        if used + cost > tokens:
            used = count_text(list_values([values[i][1] for i in sorted(chosen)]))
        if used + cost > tokens:
            if (misses := misses + 1) == MOST_MISSES:
                break
            continue
        used += cost
        chosen.append(index)
        seen.update([identity, (age, value.source), (age, value.source, value.field)])
        if heading:
            shown += heading
    while chosen and count_text(list_values([values[i][1] for i in sorted(chosen)])) > tokens:
        chosen.pop()
    return [values[index][1] for index in sorted(chosen)]


def shows(text: str, value: str) -> bool:
    """Whether `value` stands whole in `text`, and not only as a part of a longer one."""
    start = text.find(value)
    while start >= 0:
        before, after = text[max(0, start - 1) : start], text[start + len(value) : start + len(value) + 2]
        if not re.match(r"(?a)[\w/.-]", before) and not re.match(r"(?a)\w|[-./]\w", after):
            return True
        start = text.find(value, start + 1)
    return False


def _quoted(text: str) -> str:
    is_bare = _BARE.fullmatch(text) and text.isprintable()
    return text if is_bare else json.dumps(text, ensure_ascii=False)


def _unquoted(word: str) -> str:
    try:
        return str(json.loads(word)) if word.startswith('"') else word
    except ValueError:
        return word
