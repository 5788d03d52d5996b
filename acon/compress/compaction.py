"""One compaction: the strategies, applied to a context that has passed its budget."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from acon.compress.context import ContextMessage, ToolResult, total_tokens
from acon.compress.cut import Cut, Layout, plan_cut
from acon.compress.items import without_citations, without_thinking
from acon.compress.note import VALUES, Shown, fit_values, list_values, write_note
from acon.compress.pins import (
    Value,
    by_priority,
)
from acon.compress.stale import current
from acon.compress.state import UNSUMMARIZED, Batches, State
from acon.compress.summarizer import Summarizer
from acon.compress.text import clip, whole_sentences
from acon.compress.tool_results import fit_results, pinned_values
from acon.compress.tools.archive import Archive
from acon.compress.transcript import projected, turns
from acon.files import digest
from acon.models.reply import ModelError
from acon.playbook.entries import Content, Playbook
from acon.trajectory.messages import render
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import MESSAGE_TOKENS, content_of, count_text

if TYPE_CHECKING:
    from acon.compress.settings import CompressSettings
    from acon.compress.strategies.base import Strategy

SHRINK_TARGET = 0.7
"""Shrinking old turns is enough if it leaves no more than this share of the room for history in use."""


class SummarySize(NamedTuple):
    """The tokens to ask a summarizer for, and the most to accept."""

    asked: int
    accepted: int


@dataclass(frozen=True)
class Compacted:
    """A context after a compaction."""

    context: Sequence[ContextMessage]
    state: State
    cut: Cut
    tail: int
    """How many messages at the end were kept."""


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

        `start` fixes where the kept tail begins. Raises NoRoomError.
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
            return Compacted([*cut.head, *tail], state, cut, len(tail))
        batches = self._current_values(context, state, cut.start)
        pinned_in_tail = max(0, state.pinned_until - cut.start)
        old, head = list(context[: cut.start]), total_tokens(cut.head)
        can_shrink = not state.unsummarized and not any(message.broken for message in cut.span)
        for strategy in self.strategies if can_shrink else ():
            if shrunk := strategy.shrink(self, old):
                old = list(shrunk)
                if total_tokens([*old, *tail]) - head <= (self.budget - head) * SHRINK_TARGET:
                    shown = Shown(_text(old))
                    values = [[v for v in batch if v.rank < 0 or v.text in shown] for batch in batches]
                    state = replace(state, values=values, pinned_until=len(old) + pinned_in_tail)
                    return Compacted([*old, *tail], state, cut, len(tail))
        removed = context[len(cut.head) : cut.start]
        pointer = self.archive.put("\n".join(map(_in_full, removed))) if self.archive else ""
        note, state = self._write_note(cut, tail, replace(state, values=batches), pointer)
        before = _with_gaps(cut.head, [*cut.user_messages, ContextMessage.made(note, 0)])
        layout = Layout(len(cut.head), len(before) - 1, cut.replaced)
        if next((message.kind for message in tail if message.kind != "system"), "") == "user":
            before.append(ContextMessage.gap())
        state = replace(state, layout=layout, pinned_until=len(before) + pinned_in_tail)
        return Compacted([*before, *tail], state, cut, len(tail))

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
        found = [v._replace(source=result.call.tool) for v in pinned_values(self.pins, result) if v.rank >= 0]
        values = fit_values([found], text, tokens - count_text(f"\n{VALUES}\n"))
        return f"{text}\n{VALUES}\n{list_values(values)}" if values else text

    def with_pointer(self, text: str, result: ToolResult) -> str:
        """`text`, and where there is an archive, a pointer to the whole of `result`."""
        return f"{text} {self.archive.put(result.text)}" if self.archive else text

    def _write_note(
        self, cut: Cut, tail: Sequence[ContextMessage], state: State, pointer: str
    ) -> tuple[str, State]:
        """The note and the new state. The pins' room is set first, so a short summary gains them none."""
        if cut.user_messages_lost:
            lost = f"{cut.user_messages_lost} of the user's messages no longer fit verbatim"
            self.summarizer.remarks.append(lost)
        label = self.settings.label
        room = cut.max_note_tokens - MESSAGE_TOKENS - count_text(write_note(label, "", (), pointer)) - 2
        kept = _text([*cut.head, *cut.user_messages]) + _text(replace(cut, tail=tail).lasting_tail)
        heading = count_text(f"\n{VALUES}\n")
        needs_model = any(strategy.needs_model for strategy in self.strategies)
        most = min(room * 2 // 3, 200 + room // 3) if needs_model else room
        summary, listed = "", fit_values(state.values, kept, most - heading)
        if needs_model:
            used = heading + count_text(list_values(listed)) if listed else 0
            # The size asked for moves in a few steps, so that most changes of pins need no new summary.
            reserved = next((step for step in (room // 10, most // 2) if step >= used), most)
            summary, state = self._summarize(cut, state, SummarySize(room - reserved, room - used))
            kept += summary
            if state.unsummarized:
                listed = fit_values(state.values, kept, room - count_text(summary) - heading)
            elif any(not value.field and value.text in summary for value in listed):
                # Ids that the summary shows leave their room to others.
                listed = fit_values(state.values, kept, used - heading)
        state = replace(state, values=_carried(state.values, listed, kept))
        return write_note(label, summary, listed, pointer), state

    def _summarize(self, cut: Cut, state: State, size: SummarySize) -> tuple[str, State]:
        """The note's text. If the summarizer fails, the removed turns wait in the state for its next try."""
        summaries = (strategy.summarize(self, cut, state, size) for strategy in self.strategies)
        try:
            summary = next(filter(None, summaries), "")
        except ModelError as error:
            self.summarizer.failure = f"no summary was made: {error}"
        else:
            return summary, replace(state, summary=summary, unsummarized=())
        removed = turns(cut.span[state.layout.kept_messages :], self.playbook.of_kind("projection"))
        waiting = (*state.unsummarized, *removed)
        # The digest keeps apart the conversations that look alike once their turns are gone.
        notice = f"{UNSUMMARIZED} {digest([state.summary, waiting], 12)}]"
        earlier = whole_sentences(state.summary, size.accepted - count_text(notice) - 1)
        return f"{earlier}\n{notice}".strip(), replace(state, unsummarized=waiting)

    def _current_values(self, context: Sequence[ContextMessage], state: State, end: int) -> Batches:
        """The values from before index `end` that no later result, up to the latest, has replaced."""
        results = [result for message in context[state.pinned_until :] for result in message.results]
        fresh = [pinned_values(self.pins, result) for result in results]
        batches = current([*state.values, *fresh], [*(None for _ in state.values), *results])
        later = sum(len(message.results) for message in context[max(end, state.pinned_until) :])
        return list(filter(None, batches[: len(batches) - later]))


def _with_gaps(head: Sequence[ContextMessage], added: Sequence[ContextMessage]) -> list[ContextMessage]:
    context = list(head)
    is_after_user = any(message.kind == "user" for message in head)
    for message in added:
        context += [ContextMessage.gap(), message] if is_after_user and message.kind == "user" else [message]
        is_after_user |= message.kind == "user"
    return context


def _text(context: Sequence[ContextMessage]) -> str:
    """What the agent reads in the messages, apart from system messages."""
    return "".join(f"{text}\n" for message in context if message.kind != "system" for text in _texts(message))


def _texts(message: ContextMessage) -> list[str]:
    if message.kind == "reply":
        return [content_of(message.item)[0]]
    return [*(result.text for result in message.results), message.user_text]


def _carried(batches: Batches, listed: Sequence[Value], kept: str) -> Batches:
    """Nothing hidden is carried, so two conversations that look alike cannot learn of each other."""
    shown, is_listed = Shown(f"{kept}\n{list_values(listed)}"), set(listed)
    return [
        [
            value if value in is_listed else value._replace(source=re.sub(r"\(.*", "(...)", value.source))
            for value in batch
            if value in is_listed or (not value.field and value.text in shown)
        ]
        for batch in batches
    ]


def _in_full(message: ContextMessage) -> str:
    return "\n".join(f"{part.get('role')}: {render(part)}" for part in as_chat(message.item))
