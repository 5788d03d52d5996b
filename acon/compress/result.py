"""What one call to the compressor did."""

from dataclasses import dataclass, field
from typing import Literal

from acon.compress.cache import CachedCompaction
from acon.models.reply import Reply
from acon.trajectory.messages import Message

Status = Literal["unchanged", "compressed", "reused", "failed", "over_budget", "invalid"]


@dataclass(frozen=True)
class Result:
    """The messages to send, and how they were made.

    With the status `failed`, the summarizer gave no summary. The messages still fit the budget, with a
    note that needed no model. With `over_budget`, they do not fit. `ok` is False in both cases.
    """

    messages: list[Message]
    status: Status
    tokens_before: int
    tokens_after: int
    reason: str = ""
    ok: bool = True
    """False when the summarizer failed or the messages do not fit the budget."""
    compacted: bool = False
    """Whether this call made a new compaction."""
    kept_from: int = 0
    """The index, in the input, of the first message of the kept tail."""
    note: str = ""
    """All the text that stands in for what was removed."""
    summary: str = ""
    """The part of the note that the model wrote."""
    unsourced: tuple[str, ...] = ()
    """Ids, paths and URLs in a new summary that occur nowhere in what the summarizer read."""
    replies: tuple[Reply, ...] = ()
    """One for each model call made, rejected ones included."""
    guideline: str = ""
    """The playbook's hash."""
    cached: CachedCompaction = field(default_factory=CachedCompaction, repr=False, compare=False)
    """For the compressor: how the messages were made from the input."""
