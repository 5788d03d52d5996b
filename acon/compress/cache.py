"""What a compressor remembers of the conversations it has seen, found by their content."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from acon.compress.compaction import State
from acon.compress.context import Edit
from acon.trajectory.messages import SYSTEM_ROLES, Message

MOST_BYTES = 64_000_000
ITEM_BYTES = 400
MOST_FAILURES = 3


@dataclass(frozen=True)
class CachedCompaction:
    """What became of the first `length` messages of a conversation."""

    length: int = 0
    edits: tuple[Edit, ...] = ()
    state: State | None = None
    kept_from: int = 0
    failures: int = 0
    """Compactions in a row that failed, the last at `failed_at` for the reason `failure`."""
    failed_at: float = 0
    failure: str = ""

    def is_stuck(self, length: int) -> bool:
        """Whether compactions keep failing, or one has failed on these very `length` messages."""
        return self.failures >= MOST_FAILURES or (self.failures > 0 and self.length == length)

    @property
    def weight(self) -> int:
        texts = sum(len(text or "") for edit in self.edits for text in (edit.text, *edit.results))
        values = sum(map(len, self.state.values)) if self.state else 0
        return 2 * texts + ITEM_BYTES * (1 + len(self.edits) + values)


def prefix_hashes(items: Sequence[Message], texts: Sequence[str], sample: str) -> list[int]:
    """One for each prefix. Cache markers and a system prompt that tells the time do not change them."""
    found, mark, is_prompt = [], hash(sample), True
    for item, text in zip(items, texts, strict=True):
        role = str(item.get("role") or item.get("type"))
        # No summarizer reads the opening system prompt, so no other conversation can learn of it.
        is_prompt = is_prompt and role in SYSTEM_ROLES
        mark = hash((mark, role, "" if is_prompt else text))
        found.append(mark)
    return found


class PrefixCache:
    """Bounded: the conversations that were seen longest ago are forgotten first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, CachedCompaction] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def find(self, prefixes: Sequence[int]) -> CachedCompaction:
        """For the longest prefix that is cached."""
        with self._lock:
            for mark in reversed(prefixes):
                if mark in self._entries:
                    self._entries.move_to_end(mark)
                    return self._entries[mark]
        return CachedCompaction()

    def keep(self, mark: int, cached: CachedCompaction) -> None:
        with self._lock:
            if earlier := self._entries.pop(mark, None):
                self._bytes -= earlier.weight
            self._entries[mark] = cached
            self._bytes += cached.weight
            while self._bytes > MOST_BYTES and len(self._entries) > 2:
                self._bytes -= self._entries.popitem(last=False)[1].weight
