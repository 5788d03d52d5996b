"""Where a context is cut, and how much each part may hold. No model and no playbook has a say."""

from collections.abc import Sequence
from dataclasses import dataclass

from acon.compress.pieces import Piece, size
from acon.compress.settings import CompressSettings
from acon.compress.words import keep_words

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
    """How a context opens: `head` pieces that always stay, and then perhaps a note among the rest."""

    head: int
    note: int | None = None
    replaced: int = 0
    """The tokens that the note stands for."""


@dataclass(frozen=True)
class Cut:
    head: Sequence[Piece]
    span: Sequence[Piece]
    """What is removed, apart from the earlier note."""
    words: Sequence[Piece]
    """The user's words in the span that stay all the same."""
    tail: Sequence[Piece]
    start: int
    """The index of the tail in the context."""
    allowance: int
    """The most tokens for the note. With none, there is too little to remove and the span is empty."""
    replaced: int
    tail_limit: int
    words_lost: int = 0


def head_of(pieces: Sequence[Piece]) -> int:
    """The length of the system prompt and the task, with any greeting between them."""
    system = next((index for index, piece in enumerate(pieces) if piece.kind != "system"), len(pieces))
    start = system + (system < len(pieces) and pieces[system].kind == "reply" and not pieces[system].waiting)
    end = next((i for i in range(start, len(pieces)) if pieces[i].kind in ("reply", "result")), len(pieces))
    return end if end > start else system


def plan_cut(
    pieces: Sequence[Piece], layout: Layout, budget: int, settings: CompressSettings, start: int | None = None
) -> Cut:
    """`budget` is for the messages alone. `start` fixes the tail instead of choosing it."""
    head = pieces[: layout.head]
    room = budget - size(head)
    if room < LEAST_NOTE:
        raise NoRoomError("the system prompt, the tools and the task leave no room for history")
    first = layout.head if layout.note is None else layout.note + 1
    start = _tail_start(pieces, first, room, settings) if start is None else max(start, first)
    tail = pieces[start:]
    span = [piece for index, piece in enumerate(pieces[:start]) if layout.head <= index != layout.note]
    spare = room - _least(tail) - LEAST_NOTE
    if spare < 0:
        raise NoRoomError("the latest message, which must stay verbatim, is too long for the room left")
    words, lost = keep_words(span, room, spare, not any(piece.kind == "user" for piece in tail))
    replaced = layout.replaced + size(pieces[first:start])
    if (
        layout.note is None
        and replaced - size(words) <= LEAST_NOTE
        and not any(piece.broken for piece in span)
    ):
        # A note would save nothing, so the tail alone has to give.
        whole = pieces[first:]
        if _least(whole) <= room:
            return Cut(head, (), (), whole, first, 0, 0, max(_least(whole), int(room * CLIPPED_SHARE)))
    left = room - size(words)
    # A small room needs a third of itself to say anything. A large one should be left mostly free.
    limits = (
        replaced * settings.note_share,
        (replaced - size(words)) / 2,
        room / 3,
        500 + room / 10,
        MOST_NOTE,
    )
    allowance = max(LEAST_NOTE, int(min(limits)))
    if left - size(tail) >= max(LEAST_NOTE, allowance * 2 // 3):
        allowance, tail_limit = min(allowance, left - size(tail)), size(tail)
    else:
        allowance = min(allowance, left - _least(tail))
        tail_limit = max(_least(tail), int((left - allowance) * CLIPPED_SHARE))
    return Cut(head, span, words, tail, start, allowance, replaced, tail_limit, lost)


def _tail_start(pieces: Sequence[Piece], first: int, room: int, settings: CompressSettings) -> int:
    """The latest turn, and as many whole turns before it as fit the tail's share."""
    start, tokens, most = len(pieces), 0, room * TURN_SHARE - LEAST_NOTE
    for index in range(len(pieces) - 1, first - 1, -1):
        tokens += pieces[index].tokens
        # A user's "yes" means little without the question, so that turn gets more room.
        is_question = start == len(pieces) - 1 and pieces[start].kind == "user"
        limit = room * max(settings.tail_share, QUESTION_SHARE * is_question)
        if pieces[index].broken or (start < len(pieces) and tokens > limit):
            break
        if pieces[index].opens:
            start = index
    if (opening := _unread_from(pieces, first)) < start:
        unread = pieces[opening:]
        if _least(unread) <= most and not any(piece.broken for piece in unread):
            return opening
    tail = pieces[start:]
    must_stay = bool(tail) and (tail[-1].kind in ("user", "system") or tail[-1].waiting)
    # A finished turn that is too long even with its results clipped is removed like the others.
    return start if must_stay or _least(tail) <= most else len(pieces)


def _unread_from(pieces: Sequence[Piece], first: int) -> int:
    """Where the turn opens whose results the agent has yet to read, though a message may follow them."""
    has_results = False
    for index in range(len(pieces) - 1, first - 1, -1):
        has_results |= pieces[index].kind == "result"
        if pieces[index].kind == "reply" and (pieces[index].opens or not has_results):
            return index if has_results else len(pieces)
    return len(pieces)


def _least(tail: Sequence[Piece]) -> int:
    return sum(map(least_size, tail))


def least_size(piece: Piece) -> int:
    """The size of a piece with its results clipped as far as they go."""
    if not piece.results:
        return piece.tokens
    emptied = piece.with_results(["."] * len(piece.results))
    return min(piece.tokens, emptied.tokens + LEAST_RESULT * len(piece.results))
