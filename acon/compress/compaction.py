"""One compaction: the steps of a strategy, applied to a context that has passed its budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from acon.compress.context import ContextMessage, ToolResult, total_tokens
from acon.compress.cut import Cut, Layout, head_of, plan_cut
from acon.compress.items import without_citations, without_thinking
from acon.compress.note import VALUES, Shown, fit_values, list_values, read_note, write_note
from acon.compress.pins import Value, by_priority, current, source_of, values_of
from acon.compress.summarizer import Summarizer
from acon.compress.text import clip
from acon.compress.tool_results import MASKED, fit_results, is_shortened
from acon.compress.tools.archive import POINTER, Archive
from acon.compress.transcript import projected
from acon.playbook.entries import Content, Playbook
from acon.playbook.guideline_file import MAX_ENTRIES
from acon.trajectory.messages import render
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import MESSAGE_TOKENS, content_of, count_text
from acon.trajectory.values import exact_values

if TYPE_CHECKING:
    from acon.compress.settings import CompressSettings
    from acon.compress.strategies.base import Strategy

SHRINK_TARGET = 0.7
"""Shrinking old turns is enough if it leaves no more than this share of the room for history in use."""


@dataclass(frozen=True)
class State:
    """What is carried from one compaction to the next. Each of its values is somewhere in the context."""

    layout: Layout
    summary: str = ""
    values: tuple[tuple[Value, ...], ...] = ()
    """By the result that they came from, oldest first."""
    is_read_back: bool = False
    """Made from the context alone, so it lacks the values that masked results list."""


@dataclass(frozen=True)
class Compacted:
    """A context after a compaction."""

    context: Sequence[ContextMessage]
    state: State
    cut: Cut
    tail: int
    """How many context at the end were kept."""


def read_state(context: Sequence[ContextMessage], settings: "CompressSettings") -> State:
    """From the context alone, which may hold a note that another process wrote."""
    head = head_of(context)
    note = next((index for index in range(head) if context[index].user_text.startswith(settings.label)), None)
    if note is None:
        return State(Layout(head), is_read_back=True)
    summary, values = read_note(context[note].user_text)
    # The note left out the values that its summary showed, and the next summary may not show them.
    said = tuple(Value(text, "summary", rank=MAX_ENTRIES) for _, text in exact_values(summary))
    task = next(index for index in range(head) if context[index].kind == "user")
    layout = Layout(min(task + 1, note), note, int(context[note].tokens / settings.note_share))
    return State(layout, summary, (said, tuple(values)), is_read_back=True)


@dataclass
class Compactor:
    """Applies strategies to one context. It also holds what they work with."""

    playbook: Playbook
    settings: "CompressSettings"
    budget: int
    """For the messages alone."""
    strategies: Sequence["Strategy"] = ()
    summarizer: Summarizer = field(default_factory=lambda: Summarizer(None))
    archive: Archive | None = None

    @cached_property
    def pins(self) -> list[Content]:
        """The playbook's pins, in order of priority."""
        return by_priority(self.playbook.of_kind("pin"))

    def on_arrival(self, context: Sequence[ContextMessage], first: int) -> Sequence[ContextMessage]:
        """Let each strategy edit the messages from index `first` on, which are new."""
        for strategy in self.strategies:
            context = strategy.on_arrival(self, context, first)
        return context

    def run(self, context: Sequence[ContextMessage], state: State, start: int | None = None) -> Compacted:
        """Compact a context: shrink its old turns if that is enough, and else replace them with a note.

        `start` fixes where the kept tail begins. Raises NoRoomError or ModelError.
        """
        if self.settings.thinking == "drop":
            context = [message.after(without_thinking) for message in context]
        context = [message.after(without_citations) for message in context]
        cut = plan_cut(context, state.layout, self.budget, self.settings, start)
        tail = fit_results(cut.tail, cut.tail_limit, self.clipped)
        if tail is not cut.tail:
            self.summarizer.remarks.append("the latest tool results were too long to keep whole")
        if not tail:
            self.summarizer.remarks.append("the latest turn was too long, or too broken, to keep")
        if not cut.max_note_tokens:
            kept = [*cut.head, *tail]
            return Compacted(kept, self._carry(state, context, kept), cut, len(tail))
        old, head = list(context[: cut.start]), total_tokens(cut.head)
        for strategy in self.strategies if not any(message.broken for message in cut.span) else ():
            if shrunk := strategy.shrink(self, old):
                old, kept = list(shrunk), [*shrunk, *tail]
                if total_tokens(kept) - head <= (self.budget - head) * SHRINK_TARGET:
                    return Compacted(kept, self._carry(state, context, kept), cut, len(tail))
        return self._replace_span(context, state, cut, tail)

    def clipped(self, result: ToolResult, tokens: int) -> str:
        """A result in at most `tokens`. A summarizer reads it later, so pins change only its last lines."""
        pointer = self.with_pointer("", result)
        text = projected(result, self.playbook.of_kind("projection"))
        if (spare := tokens - count_text(text + pointer)) < 0:
            spare = int(tokens * self.settings.note_share)
            text = clip(text, tokens - spare - count_text(pointer) - 1)
        return self.with_values(text + pointer, result, spare)

    def with_values(self, text: str, result: ToolResult, tokens: int) -> str:
        """`text`, and in `tokens` more the pinned values of `result` that it lacks."""
        found = [value._replace(source=result.call.tool) for value in self._pinned(result)]
        values = fit_values([found], text, tokens - count_text(f"\n{VALUES}\n"))
        return f"{text}\n{VALUES}\n{list_values(values)}" if values else text

    def with_pointer(self, text: str, result: ToolResult) -> str:
        """`text`, and where there is an archive, a pointer to the whole of `result`."""
        return f"{text} {self.archive.put(result.text)}" if self.archive else text

    def _replace_span(
        self, context: Sequence[ContextMessage], state: State, cut: Cut, tail: Sequence[ContextMessage]
    ) -> Compacted:
        summary = next(filter(None, (each.summarize(self, cut, state) for each in self.strategies)), "")
        if cut.user_messages_lost:
            lost = f"{cut.user_messages_lost} of the user's messages no longer fit verbatim"
            self.summarizer.remarks.append(lost)
        removed = context[len(cut.head) : cut.start]
        pointer = self.archive.put("\n".join(map(_in_full, removed))) if self.archive else ""
        bare = write_note(self.settings.label, summary, (), pointer)
        batches = self._values(state, context)
        shown = "\n".join([summary, _shown([*cut.head, *cut.user_messages, *tail])])
        room = cut.max_note_tokens - MESSAGE_TOKENS - count_text(f"{bare}\n{VALUES}\n") - 1
        text = write_note(self.settings.label, summary, fit_values(batches, shown, room), pointer)
        after, layout, kept = _arranged(cut, ContextMessage.made(text, 0), tail)
        return Compacted(after, State(layout, summary, _visible(batches, after)), cut, kept)

    def _pinned(self, result: ToolResult) -> list[Value]:
        """What the pins select from a result, or what a shortened result lists."""
        text = POINTER.sub("", result.text)
        if not is_shortened(text):
            return values_of(self.pins, ToolResult(result.call, text))
        # A tool could imitate a shortened result, so the list is not believed about where a value came from.
        listed = read_note(f"\n{text}")[1] if self.pins else []
        return [value._replace(source=source_of(result.call)) for value in listed]

    def _values(self, state: State, context: Sequence[ContextMessage]) -> list[list[Value]]:
        if not self.pins:
            return []
        every = (result for message in context for result in message.results)
        results = [result for result in every if state.is_read_back or not result.text.startswith(MASKED)]
        # A stand-in lists values that are either carried already or superseded.
        carried = {value.text for batch in state.values for value in batch}
        fresh = [
            [value for value in self._pinned(result) if value.call or value.text not in carried]
            for result in results
        ]
        return current([*state.values, *fresh], [*(None for _ in state.values), *results])

    def _carry(
        self, state: State, before: Sequence[ContextMessage], after: Sequence[ContextMessage]
    ) -> State:
        return replace(state, is_read_back=False, values=_visible(self._values(state, before), after))


def _arranged(
    cut: Cut, note: ContextMessage, tail: Sequence[ContextMessage]
) -> tuple[list[ContextMessage], Layout, int]:
    """The new context, its layout, and how many context at its end follow one another as in the input."""
    head, words, moved, at = cut.head, cut.user_messages, [], 0
    # Anthropic's messages never open with a system message, and it refuses one that a user message follows.
    if head and head[0].kind != "system":
        moved = [message for message in [*head, *words] if message.item.get("role") == "system"]
    if moved:
        head, words = ([message for message in part if message not in moved] for part in (head, words))
        at = next((index for index, message in enumerate(tail) if message.kind != "user"), len(tail))
    context = [*head, *words, note, *tail[:at], *moved, *tail[at:]]
    return context, Layout(len(head), len(head) + len(words), cut.replaced), len(tail) - at


def _shown(context: Sequence[ContextMessage]) -> str:
    return "\n".join(content_of(message.item)[0] for message in context if message.kind != "system")


def _visible(
    batches: Sequence[Sequence[Value]], context: Sequence[ContextMessage]
) -> tuple[tuple[Value, ...], ...]:
    """Nothing hidden is carried, so two conversations that look alike cannot learn of each other."""
    shown = Shown(_shown(context))
    kept = (tuple(value for value in batch if value.text in shown) for batch in batches)
    return tuple(reversed(dict.fromkeys(reversed(list(filter(None, kept))))))


def _in_full(message: ContextMessage) -> str:
    return "\n".join(f"{part.get('role')}: {render(part)}" for part in as_chat(message.item))
