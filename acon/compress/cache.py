"""The compactions that a compressor has made, found by the messages that they were made from."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from acon.compress.context import Edit
from acon.compress.state import State
from acon.trajectory.messages import SYSTEM_ROLES, Message, kind_of
from acon.trajectory.shapes import blocks

MOST_BYTES = 64_000_000
ITEM_BYTES = 400
MOST_FAILURES = 3
TEXT_KEYS = {"type", "text", "cache_control"}


class Failure(NamedTuple):
    """The summaries of a conversation that have failed in a row."""

    reason: str
    times: int
    length: int
    """The conversation's length at the last failure."""
    retry_at: float

    def is_due(self, length: int) -> bool:
        """Whether to try again: at the next few new requests, and after that once the pause is over."""
        return (self.times < MOST_FAILURES and length != self.length) or time.monotonic() >= self.retry_at


@dataclass(frozen=True)
class CachedCompaction:
    """What became of the first `length` messages of a conversation."""

    length: int = 0
    edits: tuple[Edit, ...] = ()
    state: State | None = None
    kept_from: int = 0
    failure: Failure | None = None
    """Set while removed turns wait for a summary."""

    @property
    def weight(self) -> int:
        """About how many bytes it holds."""
        texts = sum(len(text or "") for edit in self.edits for text in (edit.text, *edit.results))
        texts += sum(map(len, self.state.unsummarized)) if self.state else 0
        values = sum(map(len, self.state.values)) if self.state else 0
        return 2 * texts + ITEM_BYTES * (1 + len(self.edits) + values)


class Prefix(NamedTuple):
    """The hashes of a conversation's first messages."""

    whole: int
    lasting: int
    """Without any text beside the last message's tool results, which may be sent only once."""


def prefix_hashes(items: Sequence[Message], sample: str) -> list[Prefix]:
    """Hash each prefix by all that its messages hold, apart from cache markers and the system prompt."""
    found, last, is_prompt = [], hash(sample), True
    for item in items:
        # No summarizer reads the opening system prompt, which may tell the time.
        is_prompt = is_prompt and item.get("role") in SYSTEM_ROLES
        whole = lasting = hash((last, None if is_prompt else _frozen(item)))
        if (results := blocks(item, "tool_result")) and len(results) < len(item["content"]):
            lasting = hash((last, _frozen({**item, "content": results})))
        found.append(Prefix(last := whole, lasting))
    return found


def _frozen(part: Any, is_payload: bool = False) -> Hashable:
    """Agents move their cache marker, and turn a string into one text block to carry it."""
    if isinstance(part, str):
        return part
    if isinstance(part, dict):
        return frozenset(
            (key, inner if isinstance(inner, str) else _frozen(inner, is_payload or _is_payload(key, inner)))
            for key, inner in part.items()
            if is_payload or (key != "cache_control" and inner is not None)
        )
    if not isinstance(part, list):
        return (None, repr(part))
    if not is_payload and len(part) == 1 and kind_of(part[0]) == "text" and part[0].keys() <= TEXT_KEYS:
        return _frozen(part[0].get("text"))
    return tuple(_frozen(inner, is_payload) for inner in part)


def _is_payload(key: str, part: Any) -> bool:
    """Whether a field holds a tool's own data, in which every key counts."""
    return key in ("input", "arguments") or (key in ("content", "output") and isinstance(part, dict))


class PrefixCache:
    """Compactions by the hash of their input. Those that were used longest ago are forgotten first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, CachedCompaction] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def find(self, prefixes: Sequence[Prefix]) -> CachedCompaction:
        """The compaction of the longest prefix that has one, or an empty one."""
        with self._lock:
            for key in (key for prefix in reversed(prefixes) for key in prefix):
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key]
        return CachedCompaction()

    def keep(self, key: int, cached: CachedCompaction) -> None:
        """Store a compaction under the hash of its input."""
        with self._lock:
            if earlier := self._entries.pop(key, None):
                self._bytes -= earlier.weight
            self._entries[key] = cached
            self._bytes += cached.weight
            while self._bytes > MOST_BYTES and len(self._entries) > 2:
                self._bytes -= self._entries.popitem(last=False)[1].weight
