"""Where a context is cut, and how much each part may hold. No model and no playbook has a say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from acon.compress.context import GAP_TOKENS, ContextMessage, lasting_length, total_tokens
from acon.compress.user_messages import cost_of, keep_user_messages

if TYPE_CHECKING:
    from acon.compress.settings import CompressSettings

LEAST_NOTE = 80
MOST_NOTE = 6000
LEAST_RESULT = 40
"""What a tool result still holds when it is clipped as far as it goes."""
CLIPPED_SHARE = 0.8
QUESTION_SHARE = 0.3
TURN_SHARE = 0.7


class NoRoomError(Exception):
    """What must stay verbatim does not fit the budget."""


@dataclass(frozen=True)
class Layout:
    """How a context opens: `head` messages that always stay, and then perhaps a note among the rest."""

    head: int
    note: int | None = None
    replaced: int = 0
    """The tokens that the note stands for."""

    @property
    def kept_messages(self) -> int:
        """How many messages stand between the head and the note."""
        return 0 if self.note is None else self.note - self.head


@dataclass(frozen=True)
class Cut:
    """A context in the parts that a compaction treats differently."""

    head: Sequence[ContextMessage]
    span: Sequence[ContextMessage]
    """What is removed, apart from the earlier note."""
    user_messages: Sequence[ContextMessage]
    """The user's messages in the span that stay all the same."""
    tail: Sequence[ContextMessage]
    start: int
    """The index of the tail in the context."""
    max_note_tokens: int
    """The most tokens for the note. With none, there is too little to remove and the span is empty."""
    replaced: int
    tail_limit: int
    user_messages_lost: int = 0

    @property
    def lasting_tail(self) -> list[ContextMessage]:
        """The tail without the text at its end that may be sent only once. A note depends on no more."""
        tail = list(self.tail[: lasting_length(self.tail)])
        return [*tail[:-1], replace(tail[-1], user_text="")] if tail else []


def head_of(context: Sequence[ContextMessage]) -> int:
    """The length of the system prompt and the task, with any greeting between them."""
    system = next((index for index, message in enumerate(context) if message.kind != "system"), len(context))
    start = system + (
        system < len(context) and context[system].kind == "reply" and not context[system].has_open_call
    )
    end = next(
        (i for i in range(start, len(context)) if context[i].kind not in ("user", "system")), len(context)
    )
    return end if end > start else system


def plan_cut(
    context: Sequence[ContextMessage],
    layout: Layout,
    budget: int,
    settings: "CompressSettings",
    start: int | None = None,
) -> Cut:
    """Choose the tail, the user messages that stay and the size of the note.

    `budget` is for the messages alone. A given `start` fixes the tail, and is honoured whatever the budget.
    """
    head = context[: layout.head]
    room = budget - total_tokens(head) - 2 * GAP_TOKENS
    first = layout.head if layout.note is None else layout.note + 1
    first += first < len(context) and context[first].kind == "gap"
    if start is not None:
        start = max(start, first)
        if room - _least(context[start:]) < LEAST_NOTE:
            room = max(budget, LEAST_NOTE) + total_tokens(context[start:])
    elif room < LEAST_NOTE:
        raise NoRoomError("the system prompt, the tools and the task leave no room for history")
    else:
        start = _tail_start(context, first, room, settings)
    tail = context[start:]
    span = [message for index, message in enumerate(context[:start]) if layout.head <= index != layout.note]
    spare = room - _least(tail) - LEAST_NOTE
    if spare < 0:
        raise NoRoomError("the latest message, which must stay verbatim, is too long for the room left")
    has_latest = not any(message.kind == "user" for message in tail)
    user_messages, lost = keep_user_messages(span, room, spare, has_latest)
    user_tokens = sum(map(cost_of, user_messages))
    replaced = layout.replaced + total_tokens(context[first:start])
    if (
        layout.note is None
        and replaced - user_tokens <= LEAST_NOTE
        and not any(message.broken for message in span)
    ):
        # A note would save nothing, so the tail alone has to give.
        whole = context[first:]
        if _least(whole) <= room:
            return Cut(head, (), (), whole, first, 0, 0, max(_least(whole), int(room * CLIPPED_SHARE)))
    left = room - user_tokens
    # A small room needs a third of itself to say anything. A large one should be left mostly free.
    limits = (
        replaced * settings.note_share,
        (replaced - user_tokens) / 2,
        room / 3,
        500 + room / 10,
        MOST_NOTE,
    )
    max_note_tokens = max(LEAST_NOTE, int(min(limits)))
    if left - total_tokens(tail) >= max(LEAST_NOTE, max_note_tokens * 2 // 3):
        max_note_tokens, tail_limit = min(max_note_tokens, left - total_tokens(tail)), total_tokens(tail)
    else:
        max_note_tokens = min(max_note_tokens, left - _least(tail))
        tail_limit = max(_least(tail), int((left - max_note_tokens) * CLIPPED_SHARE))
    return Cut(head, span, user_messages, tail, start, max_note_tokens, replaced, tail_limit, lost)


def _tail_start(
    context: Sequence[ContextMessage], first: int, room: int, settings: "CompressSettings"
) -> int:
    """The latest turn, and as many whole turns before it as fit the tail's share."""
    start, tokens, most = len(context), 0, room * TURN_SHARE - LEAST_NOTE
    # A system message at the end, such as a clock, is no turn of its own.
    end = next(
        (at for at in range(len(context), first, -1) if context[at - 1].kind != "system"), len(context)
    )
    for index in range(len(context) - 1, first - 1, -1):
        tokens += context[index].tokens
        # A user's "yes" means little without the question, so that turn gets more room.
        is_question = start == end - 1 and context[start].kind == "user"
        limit = room * max(settings.tail_share, QUESTION_SHARE * is_question)
        if context[index].broken or (start < end and tokens > limit):
            break
        if context[index].can_cut_before:
            start = index
    if (opening := _unread_from(context, first)) < start:
        unread = context[opening:]
        if _least(unread) <= most and not any(message.broken for message in unread):
            return opening
    tail = context[start:]
    must_stay = start < end and (context[end - 1].kind in ("user", "system") or tail[-1].has_open_call)
    # A finished turn that is too long even with its results clipped is removed like the others.
    return start if must_stay or _least(tail) <= most else max(start, end)


def _unread_from(context: Sequence[ContextMessage], first: int) -> int:
    """Where the turn opens whose results the agent has yet to read, though a message may follow them."""
    has_results = False
    for index in range(len(context) - 1, first - 1, -1):
        has_results |= context[index].kind == "result"
        if context[index].kind == "reply" and (context[index].can_cut_before or not has_results):
            return index if has_results else len(context)
    return len(context)


def _least(tail: Sequence[ContextMessage]) -> int:
    return sum(map(least_size, tail))


def least_size(message: ContextMessage) -> int:
    """The size of a message with its results clipped as far as they go."""
    if not message.results:
        return message.tokens
    emptied = message.with_results(["."] * len(message.results))
    return min(message.tokens, emptied.tokens + LEAST_RESULT * len(message.results))
