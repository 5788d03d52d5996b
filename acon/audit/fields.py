"""Which fields of JSON results an agent ever uses, and what the others cost."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from acon.audit.usage import TokensSent
from acon.evidence.matching import holds
from acon.evidence.uses import MAX_VALUE_CHARS
from acon.trajectory.messages import Message, Observation, parse_json, render
from acon.trajectory.values import fields_of

FIELD_SYNTAX_CHARS = 6
MAX_FIELDS = 50_000
_REWORDED = re.compile(r"true|false|\d\d?:\d\d\S*")

ToolField = tuple[str, str]


class FieldUse:
    """Tracks the fields of JSON results. One is used once the agent passes on or says a value of it."""

    def __init__(self) -> None:
        self._sent: Counter[ToolField] = Counter()
        """In hundredths of a token, since one short field may cost less than a whole one."""
        self._used: set[ToolField] = set()

    def add(self, messages: Sequence[Message], results: list[Observation], usage: TokensSent) -> None:
        """Count the fields in one run's results, and note those that the agent went on to use."""
        said = [render(message) if message["role"] == "assistant" else "" for message in messages]
        starts = list(accumulate((len(text) + 1 for text in said), initial=0))
        everything = "\n".join(said).lower()
        for result in results:
            data = parse_json(result.text)
            fields = [] if data is result.text else list(fields_of(data))
            chars = [len(value) + len(path.rpartition(".")[2]) + FIELD_SYNTAX_CHARS for path, value in fields]
            sent = usage.sizes[result.position] * usage.times_sent[result.position]
            sent_per_char = sent / (sum(chars) or 1)
            for (path, value), length in zip(fields, chars, strict=True):
                key = (result.call.tool, path)
                if key in self._used or (key not in self._sent and len(self._sent) >= MAX_FIELDS):
                    continue
                self._sent[key] += round(length * sent_per_char * 100)
                if _is_only_read(value) or _is_said(value, everything, starts[result.position]):
                    self._used.add(key)
                    del self._sent[key]

    def unused(self) -> list[tuple[ToolField, int]]:
        """The fields that no run used, with the tokens sent for each, most first."""
        return [(key, sent // 100) for key, sent in self._sent.most_common() if sent >= 100]


def _is_only_read(value: str) -> bool:
    """Whether a value is a long text, a flag or a time of day, which agents use without quoting."""
    return len(value) > MAX_VALUE_CHARS or _REWORDED.fullmatch(value) is not None


def _is_said(value: str, text: str, start: int) -> bool:
    value = value.lower().lstrip("#")
    if not value.strip("0123456789.-"):
        # Dates and amounts are said in many forms.
        return bool(value) and holds(text[start : start + 20_000], value)
    return text.find(value, start) >= 0
