"""The note that stands in for removed turns: a label, the summary and the pinned values."""

import json
import re
from collections.abc import Sequence

from acon.compress.paths import ANY, is_id
from acon.compress.pins import OMITTED_ARGUMENTS, STANDING_FIELDS, Value
from acon.trajectory.tokens import count_text
from acon.trajectory.values import exact_values

VALUES = "[Exact values]"
LEAST_DISTINCT = 3
"""A shorter value, such as a count, means nothing away from its field, so it is never taken as shown."""
MOST_MISSES = 20
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_RUN = re.compile(r"\w+", re.ASCII)
_JOINS_LEFT = re.compile(r"[\w/.-]", re.ASCII)
_JOINS_RIGHT = re.compile(r"\w|[-./]\w", re.ASCII)
_BARE = re.compile(r'[^\s";=]+')
_SOURCE = re.compile(r"([^:(]*(?:\((.*?)\))?):(?: |$)")
_WORD = re.compile(r'(?:([^\s";=]+)=)?("(?:[^"\\]|\\.)*"|[^\s";=]+)')


def write_note(label: str, summary: str, values: Sequence[Value], pointer: str = "") -> str:
    """The text of a note. `pointer` names the archive's record of the removed turns."""
    listed = [VALUES, list_values(values)] if values else []
    return "\n".join(filter(None, [f"{label} {pointer}".strip(), summary, *listed]))


def read_note(note: str) -> tuple[str, list[Value]]:
    """The summary and the values of a note that this process did not write."""
    summary, _, listed = note.partition("\n")[2].partition(VALUES + "\n")
    values = []
    for line in listed.split("\n"):
        if not (opening := _SOURCE.match(line)):
            continue
        source, subject, field = opening[1], opening[2] or "", ""
        values += [Value(text, source) for _, text in exact_values(subject)]
        for match in _WORD.finditer(line, opening.end()):
            field = match[1] or field
            record, _, name = field.rpartition(".")
            text = _unquoted(match[2])
            about = frozenset([record] if record else subject.split(", ")) - {"", text, OMITTED_ARGUMENTS}
            rank = -1 if field in STANDING_FIELDS else 0
            values.append(Value(text, source, field, rank, "", (name,) if name else (), about))
    return summary.strip(), values


def list_values(values: Sequence[Value]) -> str:
    """One line for each source, oldest first: `get_order(W1): status=open item_id=11 12`."""
    sources: dict[str, dict[str, list[str]]] = {}
    for value in values:
        fields = sources.setdefault(value.source, {"": []})
        if not _in_source(value):
            fields.setdefault(re.sub(r'[\s";=]', "_", value.field[:80]), []).append(_quoted(value.text))
    lines = []
    for source, fields in sources.items():
        parts = (
            f"{field}={' '.join(texts)}" if field else " ".join(texts) for field, texts in fields.items()
        )
        lines.append(" ".join(filter(None, [f"{source}:", *parts])))
    return "\n".join(lines)


def fit_values(batches: Sequence[Sequence[Value]], context: str, tokens: int) -> list[Value]:
    """The values to list in `tokens`, oldest first. Earlier pins win, then a result's own ids, then newer.

    A value with no field is listed once, and not at all if `context` shows it.
    """
    values = [(age, value) for age, batch in enumerate(batches) for value in batch]
    priorities = [(value.rank, _depth(value), -age) for age, value in values]
    order = sorted(range(len(values)), key=priorities.__getitem__)
    chosen: list[int] = []
    seen: set[object] = set()
    shown, used, misses = Shown(context), 0, 0

    def listed() -> list[Value]:
        return [values[index][1] for index in sorted(chosen)]

    for index in order:
        value = values[index][1]
        is_distinct = len(value.text) >= LEAST_DISTINCT and not value.field
        identity = value.text if is_distinct else value[:3]
        if identity in seen or (is_distinct and value.text in shown):
            continue
        heading = "" if (value.source,) in seen else f"\n{value.source}:"
        field = "" if not value.field or (value.source, value.field) in seen else f"{value.field}="
        cost = count_text(heading if _in_source(value) else f"{heading} {field}{_quoted(value.text)}")
        # The sum of the parts is a little off, so near the limit the whole list is counted.
        if used + cost > tokens:
            used = count_text(list_values(listed()))
        if used + cost > tokens:
            if (misses := misses + 1) == MOST_MISSES:
                break
            continue
        used += cost
        chosen.append(index)
        seen.update([identity, value.text, (value.source,), (value.source, value.field)])
        seen.update(value.source.partition("(")[2].removesuffix(")").split(", "))
    while chosen and count_text(list_values(listed())) > tokens:
        chosen.pop()
    return listed()


class Shown:
    """The values that stand whole in a text, and not only as a part of a longer one."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = set(_RUN.findall(text))

    def __contains__(self, value: str) -> bool:
        # Most values are ruled out without a search of the whole text.
        start = self._text.find(value) if self._words.issuperset(_RUN.findall(value)) else -1
        while start >= 0:
            is_joined = _JOINS_LEFT.match(self._text[start - 1 : start])
            if not is_joined and not _JOINS_RIGHT.match(self._text, start + len(value)):
                return True
            start = self._text.find(value, start + 1)
        # A note, like JSON, spells quotes and line breaks with escapes.
        return len(quoted := _quoted(value)) > len(value) + 2 and quoted in self._text


def _depth(value: Value) -> int:
    """Ids of the items within a result are wanted less often than its own, and dates least."""
    if value.field:
        return 0
    return (sum(step != ANY for step in value.place) > 1) + bool(_DATE.match(value.text))


def _in_source(value: Value) -> bool:
    subject = value.source.partition("(")[2]
    is_distinct = len(value.text) >= LEAST_DISTINCT and (not value.field or is_id(value.text))
    return is_distinct and value.text in subject and value.text in Shown(subject)


def _quoted(text: str) -> str:
    is_bare = _BARE.fullmatch(text) and text.isprintable()
    return text if is_bare else json.dumps(text, ensure_ascii=False)


def _unquoted(word: str) -> str:
    try:
        return str(json.loads(word)) if word.startswith('"') else word
    except ValueError:
        return word
