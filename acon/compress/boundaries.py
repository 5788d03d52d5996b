"""Where a recorded run would have been compacted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from acon.compress.compaction import Compactor
from acon.compress.context import ContextMessage, read_context, total_tokens
from acon.compress.cut import Layout, NoRoomError, head_of
from acon.compress.settings import CompressSettings
from acon.compress.state import State
from acon.playbook.entries import Playbook
from acon.trajectory.messages import Message, ToolSchema
from acon.trajectory.tokens import count_request


class Boundary(NamedTuple):
    """A point where a run's context passes its budget and is compressed."""

    at: int
    """The number of messages just before an assistant reply."""
    kept_from: int
    """`messages[kept_from:at]` is the kept tail."""


def boundaries(
    messages: Sequence[Message],
    tools: Sequence[ToolSchema] | None,
    context_budget: int,
    settings: CompressSettings | None = None,
) -> list[Boundary]:
    """Where a run would be compacted. The same for every playbook: each note is taken to fill its room."""
    compactor = Compactor(
        Playbook(), settings or CompressSettings(), context_budget - count_request([], tools)
    )
    run = read_context(messages, user_results=compactor.settings.user_results)
    state = State(Layout(head_of(run)))
    if total_tokens(run[: state.layout.head]) >= compactor.budget:
        return []
    found = []
    context: list[ContextMessage] = []
    tokens = 0
    for at, message in enumerate(run):
        if message.kind == "reply" and message.can_cut_before and tokens > compactor.budget:
            with suppress(NoRoomError):
                done = compactor.run(context, state)
                found.append(Boundary(at, at - len(done.cut.tail)))
                context, state = list(done.context), done.state
                if (note := state.layout.note) is not None:
                    context[note] = replace(context[note], tokens=done.cut.max_note_tokens)
                tokens = total_tokens(context)
        context.append(message)
        tokens += message.tokens
    return found
