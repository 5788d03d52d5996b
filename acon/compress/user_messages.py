"""Choosing the user's and the developer's messages that stay when their turns are removed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from acon.compress.context import GAP_TOKENS, ContextMessage
from acon.compress.text import clip
from acon.trajectory.tokens import MESSAGE_TOKENS, content_of

LATEST_SHARE = 0.5
"""The share of the room for history that the user's latest request may take."""
LEAST_CLIPPED = 60
REMINDER_REPEATS = 3
"""A system message that comes this often, with only its numbers changed, is a reminder such as a clock."""


def keep_user_messages(
    span: Sequence[ContextMessage], room: int, most: int, has_latest: bool
) -> tuple[list[ContextMessage], int]:
    """Return the messages that stay, in order and within `most` tokens, and how many did not stay whole.

    A message stays whole or is left to the summary. Only the latest request, which `has_latest` says is
    in the span, is cut to fit, round a marker.
    """
    spoken = _without_repeats(list(_spoken(span)))
    usual = int(min(most, room * 0.3, 400 + room * 0.15))
    most = min(most, int(room * LATEST_SHARE))
    if sum(map(cost_of, spoken)) <= usual:
        return spoken, 0
    kept: dict[int, ContextMessage] = {}
    used = 0

    def keep(index: int, message: ContextMessage, limit: int) -> None:
        nonlocal used
        if index not in kept and used + cost_of(message) <= limit:
            kept[index] = message
            used += cost_of(message)

    users, system = ([i for i, m in enumerate(spoken) if m.kind == kind] for kind in ("user", "system"))
    # These have no text, such as a change of tools, so no summary can stand in for them.
    for index in (index for index in system if not spoken[index].user_text):
        keep(index, spoken[index], most)
    for index in _by_priority(system, spoken, usual):
        keep(index, spoken[index], usual // 3)
    for index in _by_priority(users, spoken, usual):
        keep(index, _without_media(spoken[index]), usual // 2)
    for index in users[-1:] if has_latest else ():
        used -= cost_of(kept.pop(index)) if index in kept else 0
        for form in _forms(spoken[index], most - used):
            keep(index, form, most)
    for index in [*_by_priority(users, spoken, usual), *_by_priority(system, spoken, usual)]:
        keep(index, _without_media(spoken[index]), usual)
    whole = sum(message.user_text == spoken[index].user_text for index, message in kept.items())
    return [kept[index] for index in sorted(kept)], len(spoken) - whole


def cost_of(message: ContextMessage) -> int:
    """The tokens of a kept message, and of the gap that goes before it."""
    return message.tokens + GAP_TOKENS * (message.kind == "user")


def _forms(message: ContextMessage, room: int) -> Iterator[ContextMessage]:
    """A message whole, without its media, and cut to the room."""
    yield message
    yield _without_media(message)
    if (tokens := room - GAP_TOKENS - MESSAGE_TOKENS) >= LEAST_CLIPPED:
        yield ContextMessage.made(clip(message.user_text, tokens), message.edit.origin)


def _spoken(span: Sequence[ContextMessage]) -> Iterator[ContextMessage]:
    for message in span:
        if message.kind in ("system", "user"):
            yield message
        elif message.user_text:
            yield ContextMessage.made(message.user_text, message.edit.origin)


def _without_repeats(spoken: list[ContextMessage]) -> list[ContextMessage]:
    """Only the latest of equal messages, and of each recurring reminder."""
    counts = Counter(_pattern(message) for message in spoken if message.kind == "system")
    latest: dict[str, ContextMessage] = {}
    for message in spoken:
        is_reminder = message.kind == "system" and counts[_pattern(message)] >= REMINDER_REPEATS
        # Two images, or two changes of tools, may read the same.
        key = _pattern(message) if is_reminder else repr(message.item.get("content") or message.item)
        latest.pop(key, None)
        latest[key] = message
    return list(latest.values())


def _by_priority(indexes: list[int], spoken: list[ContextMessage], room: int) -> list[int]:
    """The oldest and the newest in turn, since terms are set early and revised late.

    Messages that recur with other numbers come last, and long ones before those, so that neither
    reminders nor one pasted document can push out many short instructions.
    """
    counts = Counter(_pattern(spoken[index]) for index in indexes)
    in_turn = dict.fromkeys(chain.from_iterable(zip(indexes, reversed(indexes), strict=True)))
    return sorted(in_turn, key=lambda i: (counts[_pattern(spoken[i])] > 1, spoken[i].tokens > room / 4))


def _pattern(message: ContextMessage) -> str:
    return re.sub(r"\d+", "0", message.user_text) or repr(message.item)


def _without_media(message: ContextMessage) -> ContextMessage:
    """Media is then named where it stood, as in `[image]`."""
    has_media = content_of(message.item)[1]
    return ContextMessage.made(message.user_text, message.edit.origin) if has_media else message
