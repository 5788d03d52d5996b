"""Where a recorded run would have been compacted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from acon.compress.cut import Layout, NoRoomError, head_of, plan_cut
from acon.compress.observations import fit_results
from acon.compress.pieces import Piece, read_pieces, size
from acon.compress.settings import CompressSettings
from acon.trajectory.messages import Message, ToolSchema
from acon.trajectory.tokens import count_request


class Boundary(NamedTuple):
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
    """The same for every playbook, since each note is taken to fill its allowance."""
    settings, budget = settings or CompressSettings(), context_budget - count_request([], tools)
    pieces = read_pieces(messages)
    layout = Layout(head_of(pieces))
    if size(pieces[: layout.head]) >= budget:
        return []
    found = []
    context: list[Piece] = []
    tokens = 0
    for at, piece in enumerate(pieces):
        if piece.kind == "reply" and piece.opens and tokens > budget:
            try:
                cut = plan_cut(context, layout, budget, settings)
            except NoRoomError:
                cut = None
            if cut:
                found.append(Boundary(at, at - len(cut.tail)))
                note = [replace(Piece.made("", 0), tokens=cut.allowance)] if cut.allowance else []
                context = [*cut.head, *cut.words, *note, *fit_results(cut.tail, cut.tail_limit)]
                if note:
                    layout = Layout(layout.head, layout.head + len(cut.words), cut.replaced)
                tokens = size(context)
        context.append(piece)
        tokens += piece.tokens
    return found
