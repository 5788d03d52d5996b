"""The input of one call to the compressor, and the results that can be made of it."""

from collections.abc import Sequence
from typing import Any

from acon.compress.cache import CachedCompaction
from acon.compress.context import Edit
from acon.compress.items import as_dict, is_reply
from acon.compress.pairing import broken_pairs
from acon.compress.result import Result, Status
from acon.compress.summarizer import Summarizer
from acon.errors import AconError
from acon.trajectory.messages import ToolSchema
from acon.trajectory.tokens import count_message, count_tools


class Conversation:
    """The messages, tools and system prompt of one request, with their sizes."""

    def __init__(
        self,
        messages: Sequence[Any],
        tools: Sequence[ToolSchema] | None,
        system: Any,
        guideline: str,
    ) -> None:
        if isinstance(messages, str | dict):
            raise AconError(f"The compressor takes a list of messages, not a {type(messages).__name__}.")
        self._given = list(messages)
        self._guideline = guideline
        self.items = [as_dict(item) for item in self._given]
        self._sizes = [count_message(item) for item in self.items]
        self.fixed = count_tools(tools, self.items)
        self.fixed += count_message({"role": "system", "content": system}) if system else 0
        """The tokens of the request that are not in its messages."""
        self.tokens = self.fixed + sum(self._sizes)

    def edits(self, cached: CachedCompaction) -> tuple[Edit, ...]:
        """The cached edits of the conversation's start, and the rest as it is."""
        return (*cached.edits, *map(Edit, range(cached.length, len(self.items))))

    def calibration(self, cached: CachedCompaction, input_tokens: int | None) -> float:
        """Our count of the previous request over the provider's, where the provider's is higher.

        A lower one is ignored, since it may leave out cached tokens.
        """
        end = max((index for index, item in enumerate(self.items) if is_reply(item)), default=0)
        while end and is_reply(self.items[end - 1]):
            end -= 1
        # A figure from before the last compaction describes a context that is gone.
        if not input_tokens or not end or (cached.state and end < cached.length):
            return 1
        edits = self.edits(cached)
        sent = edits[: len(edits) - (len(self.items) - end)]
        ours = self.fixed + sum(count_message(edit.apply(self.items[edit.origin])) for edit in sent)
        return min(max(ours / input_tokens, 0.5), 1)

    def result(
        self, cached: CachedCompaction, summarizer: Summarizer | None = None, *, is_new: bool = False
    ) -> Result:
        """The messages with the cached edits applied, and an account of them."""
        messages, items, stand_ins = [], [], []
        tokens, is_edited = self.fixed, len(cached.edits) != cached.length
        for index, edit in enumerate(cached.edits):
            items.append(item := edit.apply(self.items[edit.origin]))
            is_same = item is self.items[edit.origin]
            is_edited |= not is_same
            messages.append(self._given[edit.origin] if is_same else item)
            tokens += self._sizes[edit.origin] if is_same else count_message(item)
            if cached.state and index == cached.state.layout.note:
                stand_ins.append(item["content"])
            elif edit.origin < cached.kept_from:
                stand_ins += filter(None, edit.results)
        status: Status = "unchanged" if not is_edited else "compressed" if is_new else "reused"
        remarks = list(dict.fromkeys(summarizer.remarks)) if summarizer else []
        if broken := next(broken_pairs([*items, *self.items[cached.length :]]), None):
            status, remarks = "invalid", [f"message {broken[0]}: {broken[1]}", *remarks]
        if failure := (summarizer and summarizer.failure) or (cached.failure and cached.failure.reason):
            status, remarks = "failed", [failure, *remarks]
        return Result(
            ok=not failure,
            messages=[*messages, *self._given[cached.length :]],
            status=status,
            tokens_before=self.tokens,
            tokens_after=tokens + sum(self._sizes[cached.length :]),
            reason="; ".join(remarks),
            kept_from=cached.kept_from,
            note="\n".join(map(str, stand_ins)),
            summary=cached.state.summary if cached.state else "",
            replies=tuple(summarizer.replies) if summarizer else (),
            guideline=self._guideline,
            cached=cached,
        )
