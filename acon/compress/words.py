"""Which of the user's own words stay verbatim when their turn is removed."""

from collections.abc import Iterator, Sequence

from acon.compress.pieces import Piece, size
from acon.compress.text import RULE, SENTENCE_END
from acon.trajectory.tokens import content_of

MOST_SHARE = 0.5
"""Of the room for history, for rules and the latest request. Other words get less."""


def keep_words(span: Sequence[Piece], room: int, most: int, has_latest: bool) -> tuple[list[Piece], int]:
    """What stays, in order and in at most `most` tokens, and how many messages did not stay whole.

    `has_latest` says that the user's latest message is in the span.
    """
    spoken = list({_identity(piece): piece for piece in _spoken(span)}.values())
    spoken.sort(key=lambda piece: piece.edit.origin)
    usual = int(min(most, room * 0.3, 400 + room * 0.15))
    most = min(most, int(room * MOST_SHARE))
    if size(spoken) <= usual:
        return spoken, 0
    latest = [index for index, piece in enumerate(spoken) if piece.kind == "user" and has_latest][-1:]
    with_media, spoken = spoken, [_without_media(piece) for piece in spoken]
    newest_first = range(len(spoken) - 1, -1, -1)
    rules = {index: rule for index in newest_first if (rule := _rules_in(spoken[index]))}
    # In order of preference: a message, a form of it, and the total up to which that form is taken.
    offers = [
        *((index, spoken[index], most // 2) for index in latest),
        # The shortest first, so that one pasted document cannot push out many rules.
        *((index, rules[index], most) for index in sorted(rules, key=lambda i: (rules[i].tokens, i))),
        *((index, piece, most) for index in latest for piece in (spoken[index], with_media[index])),
        *((index, spoken[index], usual) for index in sorted(newest_first, key=lambda i: spoken[i].tokens)),
    ]
    kept: dict[int, Piece] = {}
    used = 0
    for index, piece, limit in offers:
        more = piece.tokens - (kept[index].tokens if index in kept else 0)
        if more > 0 and used + more <= limit:
            kept[index] = piece
            used += more
    whole = sum(piece.said == spoken[index].said for index, piece in kept.items())
    return [kept[index] for index in sorted(kept)], len(spoken) - whole


def _spoken(span: Sequence[Piece]) -> Iterator[Piece]:
    for piece in span:
        if piece.kind in ("system", "user"):
            yield piece
        elif piece.said:
            yield Piece.made(piece.said, piece.edit.origin)


def _identity(piece: Piece) -> str:
    """What makes a message a repeat. Two images, or two changes of tools, may read the same."""
    content = piece.item.get("content")
    return content if isinstance(content, str) else repr(content or piece.item)


def _without_media(piece: Piece) -> Piece:
    return Piece.made(piece.said, piece.edit.origin) if content_of(piece.item)[1] else piece


def _rules_in(piece: Piece) -> Piece | None:
    """The message, or those of its sentences that read as standing rules."""
    if piece.kind == "system":
        return piece
    if not (rules := [sentence for sentence in SENTENCE_END.split(piece.said) if RULE.search(sentence)]):
        return None
    excerpt = Piece.made("\n".join(dict.fromkeys(rules)), piece.edit.origin)
    # A rule often leans on the sentence beside it, so a short message is not taken apart.
    return piece if piece.tokens <= 2 * excerpt.tokens + 20 else excerpt
