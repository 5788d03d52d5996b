"""What one compaction hands to the next, and how to recover it after a restart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from acon.compress.context import ContextMessage
from acon.compress.cut import Layout, head_of
from acon.compress.note import read_note
from acon.compress.pins import (
    Value,
)
from acon.playbook.guideline_file import MAX_ENTRIES
from acon.trajectory.values import exact_values

if TYPE_CHECKING:
    from acon.compress.settings import CompressSettings

UNSUMMARIZED = "[Some removed turns are not summarized yet:"
"""Opens the line that a note has in place of a summary that failed."""

Batches = Sequence[Sequence[Value]]


@dataclass(frozen=True)
class State:
    """What is carried from one compaction to the next."""

    layout: Layout
    summary: str = ""
    values: Batches = ()
    """The pinned values by the result that they came from, oldest first. Each is somewhere in the context."""
    pinned_until: int = 0
    """The results before this index of the context are accounted for in `values`."""
    unsummarized: tuple[str, ...] = ()
    """The transcript of turns that were removed while the summarizer failed."""


def read_state(context: Sequence[ContextMessage], settings: "CompressSettings") -> State:
    """Recover the state from a context alone, which may hold a note that another process wrote."""
    head = head_of(context)
    end = next((i for i in range(head, len(context)) if context[i].kind in ("reply", "result")), len(context))
    label = settings.label
    notes = (i for i in range(end) if context[i].kind == "user" and context[i].user_text.startswith(label))
    if (note := next(notes, None)) is None:
        return State(Layout(head))
    summary, values = read_note(context[note].user_text)
    # The note left out the values that its summary showed, and the next summary may not show them.
    said = [Value(text, "summary", rank=MAX_ENTRIES) for _, text in exact_values(summary)]
    # System messages after the task were kept from removed turns.
    head = min(head, note)
    head = next((at for at in range(head, 0, -1) if context[at - 1].kind == "user"), head)
    return State(Layout(head, note, int(context[note].tokens / settings.note_share)), summary, (said, values))
