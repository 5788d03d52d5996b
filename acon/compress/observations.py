"""Making tool results smaller by rule, where they stand."""

import re
from collections.abc import Callable, Sequence

from acon.compress.cut import LEAST_RESULT, least_size
from acon.compress.note import VALUES
from acon.compress.pieces import Observed, Piece, size
from acon.compress.text import clip, without_blobs
from acon.trajectory.tokens import count_text

Shrink = Callable[[Observed, int], str]
"""A result's text in at most that many tokens."""

_PINNED_LINES = re.compile(rf"\n{re.escape(VALUES)}\n.*\Z")


def fit_results(
    pieces: Sequence[Piece], tokens: int, shrink: Shrink = lambda result, most: clip(result.text, most)
) -> Sequence[Piece]:
    """The pieces in `tokens`, with the longest results brought down to one common size."""
    if size(pieces) <= tokens:
        return pieces
    sizes = sorted(count_text(result.text) for piece in pieces for result in piece.results)
    spare = tokens - sum(map(least_size, pieces))
    # The count of a whole message is not quite the sum of its parts.
    most = LEAST_RESULT - 2
    for index, found in enumerate(sizes):
        more = min(max(0, found - most), max(0, spare) // (len(sizes) - index))
        most, spare = most + more, spare - more * (len(sizes) - index)
    fitted = [_within(piece, most, shrink) for piece in pieces]
    if size(fitted) <= tokens:
        return fitted
    # What is still too much is media, which goes with the text beside it.
    return [
        piece.with_results([result.text for result in piece.results])
        if piece.tokens > least_size(piece)
        else piece
        for piece in fitted
    ]


def readable(text: str) -> str:
    """A result as the summarizer reads it, which must not depend on pins."""
    return without_blobs(_PINNED_LINES.sub("", text))


def _within(piece: Piece, most: int, shrink: Shrink) -> Piece:
    return piece.with_results([shrink(r, most) if count_text(r.text) > most else None for r in piece.results])
