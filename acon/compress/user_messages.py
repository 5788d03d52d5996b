"""Which of the user's own words stay verbatim when their turn is removed."""

from collections.abc import Iterator, Sequence

from acon.compress.context import ContextMessage, total_tokens
from acon.compress.text import RULE, SENTENCE_END
from acon.trajectory.tokens import content_of

MOST_SHARE = 0.5
"""Of the room for history, for rules and the latest request. Other words get less."""


def keep_user_messages(
    span: Sequence[ContextMessage], room: int, most: int, has_latest: bool
) -> tuple[list[ContextMessage], int]:
    """What stays, in order and in at most `most` tokens, and how many messages did not stay whole.

    `has_latest` says that the user's latest message is in the span.
    """
    spoken = list({_identity(message): message for message in _spoken(span)}.values())
    spoken.sort(key=lambda message: message.edit.origin)
    usual = int(min(most, room * 0.3, 400 + room * 0.15))
    most = min(most, int(room * MOST_SHARE))
    if total_tokens(spoken) <= usual:
        return spoken, 0
    latest = [index for index, message in enumerate(spoken) if message.kind == "user" and has_latest][-1:]
    with_media, spoken = spoken, [_without_media(message) for message in spoken]
    newest_first = range(len(spoken) - 1, -1, -1)
    rules = {index: rule for index in newest_first if (rule := _rules_in(spoken[index]))}
    # In order of preference: a message, a form of it, and the total up to which that form is taken.
    offers = [
        *((index, spoken[index], most // 2) for index in latest),
        # The shortest first, so that one pasted document cannot push out many rules.
        *((index, rules[index], most) for index in sorted(rules, key=lambda i: (rules[i].tokens, i))),
        *((index, message, most) for index in latest for message in (spoken[index], with_media[index])),
        *((index, spoken[index], usual) for index in sorted(newest_first, key=lambda i: spoken[i].tokens)),
    ]
    kept: dict[int, ContextMessage] = {}
    used = 0
    for index, message, limit in offers:
        more = message.tokens - (kept[index].tokens if index in kept else 0)
        if more > 0 and used + more <= limit:
            kept[index] = message
            used += more
    whole = sum(message.user_text == spoken[index].user_text for index, message in kept.items())
    return [kept[index] for index in sorted(kept)], len(spoken) - whole


def _spoken(span: Sequence[ContextMessage]) -> Iterator[ContextMessage]:
    for message in span:
        if message.kind in ("system", "user"):
            yield message
        elif message.user_text:
            yield ContextMessage.made(message.user_text, message.edit.origin)


def _identity(message: ContextMessage) -> str:
    """What makes a message a repeat. Two images, or two changes of tools, may read the same."""
    content = message.item.get("content")
    return content if isinstance(content, str) else repr(content or message.item)


def _without_media(message: ContextMessage) -> ContextMessage:
    return (
        ContextMessage.made(message.user_text, message.edit.origin)
        if content_of(message.item)[1]
        else message
    )


def _rules_in(message: ContextMessage) -> ContextMessage | None:
    """The message, or those of its sentences that read as standing rules."""
    if message.kind == "system":
        return message
    if not (
        rules := [sentence for sentence in SENTENCE_END.split(message.user_text) if RULE.search(sentence)]
    ):
        return None
    excerpt = ContextMessage.made("\n".join(dict.fromkeys(rules)), message.edit.origin)
    # A rule often leans on the sentence beside it, so a short message is not taken apart.
    return message if message.tokens <= 2 * excerpt.tokens + 20 else excerpt
