"""The `mask` strategy."""

from collections.abc import Sequence

from acon.compress.calls import question_and_answer
from acon.compress.compaction import Compactor
from acon.compress.context import ContextMessage, ToolResult
from acon.compress.cut import LEAST_RESULT
from acon.compress.strategies.base import Strategy
from acon.compress.tool_results import MASKED
from acon.trajectory.tokens import count_text


class Mask(Strategy):
    """Replaces each old tool result with a placeholder and its pinned values."""

    def shrink(self, compactor: Compactor, old: Sequence[ContextMessage]) -> Sequence[ContextMessage]:
        return [_masked(compactor, message) for message in old]


def _masked(compactor: Compactor, message: ContextMessage) -> ContextMessage:
    if message.tokens <= LEAST_RESULT or all(result.text.startswith(MASKED) for result in message.results):
        return message
    if any(map(question_and_answer, message.results)):
        return message
    masked = message.with_results([_placeholder(compactor, result) for result in message.results])
    return min(message, masked, key=lambda either: either.tokens)


def _placeholder(compactor: Compactor, result: ToolResult) -> str:
    room = int(count_text(result.text) * compactor.settings.note_share)
    return compactor.with_values(compactor.with_pointer(MASKED, result), result, room)
