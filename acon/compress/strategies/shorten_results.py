"""The `observations` strategy."""

from collections.abc import Sequence

from acon.compress.calls import question_and_answer
from acon.compress.compaction import Compactor
from acon.compress.context import ContextMessage, ToolResult
from acon.compress.paths import project
from acon.compress.strategies.base import Strategy
from acon.compress.summarizer import SummaryPrompt
from acon.compress.text import clip
from acon.compress.tool_results import SHORTENED, is_shortened
from acon.compress.transcript import turn, turns
from acon.models.reply import ModelError
from acon.playbook.entries import ANY_TOOL
from acon.playbook.render import observation_guideline
from acon.trajectory.tokens import count_text

GOAL_TOKENS = 500


class ShortenResults(Strategy):
    """Shortens a large tool result as it arrives: by its projection, or a model, or else by clipping."""

    acts_on_arrival = True

    def on_arrival(
        self, compactor: Compactor, context: Sequence[ContextMessage], first: int
    ) -> Sequence[ContextMessage]:
        reply = max((index for index, message in enumerate(context) if message.kind == "reply"), default=0)
        first, most = max(first, reply), compactor.settings.observation_tokens
        if not any(message.results and message.tokens > most for message in context[first:]):
            return context
        label = compactor.settings.label
        asked = [m for m in context[:reply] if m.kind == "user" and not m.user_text.startswith(label)]
        about = compactor.summarizer.redacted(turns([*asked[:1], *asked[1:][-1:], context[reply]], ()))
        goal = "\n".join(clip(text, GOAL_TOKENS) for text in about)
        arrived = (
            message.with_results([_shortened(compactor, result, goal) for result in message.results])
            for message in context[first:]
        )
        return [*context[:first], *arrived]


def _shortened(compactor: Compactor, result: ToolResult, goal: str) -> str | None:
    most, summarizer = compactor.settings.observation_tokens, compactor.summarizer
    if count_text(result.text) <= most or is_shortened(result.text) or question_and_answer(result):
        return None
    if (text := _projected(compactor, result)) != result.text:
        return compactor.with_pointer(text, result)
    if summarizer.model is None:
        return compactor.clipped(result, most)
    guideline = observation_guideline(compactor.playbook)
    prompt = SummaryPrompt("observation", guideline, most // 3, most * 2 // 3, goal)
    try:
        text = summarizer.summarize_in_chunks(prompt, [turn(f"Result of {result.call.tool}", result.text)])
    except ModelError as error:
        summarizer.failure = f"a result of {result.call.tool} stays whole: {error}"
        return None
    return compactor.with_values(f"{compactor.with_pointer(SHORTENED, result)}\n{text}", result, most // 4)


def _projected(compactor: Compactor, result: ToolResult) -> str:
    """The projected fields and the pinned ones, since what the agent is not shown cannot be carried on."""
    tool = result.call.tool
    paths = [path for e in compactor.playbook.of_kind("projection") if e.tool == tool for path in e.paths]
    if not paths or project(result.text, paths) == result.text:
        return result.text
    pinned = [path for pin in compactor.pins if pin.tool in (tool, ANY_TOOL) for path in pin.paths]
    return project(result.text, [*paths, *(path for path in pinned if path != "$")])
