"""One compaction: the steps of a strategy, applied to a context that has passed its budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from acon.compress.cut import Cut, Layout, head_of, plan_cut
from acon.compress.items import without_citations, without_thinking
from acon.compress.note import VALUES, Shown, fit_values, read_note, write_note
from acon.compress.observations import fit_results
from acon.compress.pieces import Piece, size
from acon.compress.pins import Value, current
from acon.compress.settings import CompressSettings
from acon.compress.stand_ins import MASKED, TASK_TOKENS, StandIns
from acon.compress.summarizer import Brief, Summarizer
from acon.compress.text import clip
from acon.compress.transcript import turns
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import MAX_ENTRIES
from acon.playbook.render import history_guideline
from acon.trajectory.messages import Message, render
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import MESSAGE_TOKENS, content_of, count_text
from acon.trajectory.values import exact_values

SMALL_NOTE = 300
MOST_SUMMARY = 2000
MASK_TARGET = 0.7
"""Masking is enough if it leaves no more than this share of the room for history in use."""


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
    pieces: Sequence[Piece]
    state: State
    tail: int
    """How many pieces at the end were kept."""
    unsourced: tuple[str, ...] = ()


def read_state(pieces: Sequence[Piece], settings: CompressSettings) -> State:
    """From the context alone, which may hold a note that another process wrote."""
    head = head_of(pieces)
    note = next((index for index in range(head) if pieces[index].said.startswith(settings.label)), None)
    if note is None:
        return State(Layout(head), is_read_back=True)
    summary, values = read_note(pieces[note].said)
    # The note left out the values that its summary showed, and the next summary may not show them.
    said = tuple(Value(text, "summary", rank=MAX_ENTRIES) for _, text in exact_values(summary))
    task = next(index for index in range(head) if pieces[index].kind == "user")
    layout = Layout(min(task + 1, note), note, int(pieces[note].tokens / settings.note_share))
    return State(layout, summary, (said, tuple(values)), is_read_back=True)


@dataclass
class Compaction:
    playbook: Playbook
    settings: CompressSettings
    budget: int
    """For the messages alone."""
    summarizer: Summarizer
    stand_ins: StandIns

    def run(self, pieces: Sequence[Piece], state: State, start: int | None = None) -> Compacted:
        """Raises NoRoomError or ModelError, and then nothing has changed."""
        if self.settings.thinking == "drop":
            pieces = [piece.after(without_thinking) for piece in pieces]
        pieces = [piece.after(without_citations) for piece in pieces]
        cut = plan_cut(pieces, state.layout, self.budget, self.settings, start)
        tail = fit_results(cut.tail, cut.tail_limit, self.stand_ins.clipped)
        if tail is not cut.tail:
            self.summarizer.remarks.append("the latest tool results were too long to keep whole")
        if not tail:
            self.summarizer.remarks.append("the latest turn was too long, or too broken, to keep")
        if not cut.allowance:
            return Compacted([*cut.head, *tail], self._carry(state, pieces, [*cut.head, *tail]), len(tail))
        if "mask" in self.settings.steps and not any(piece.broken for piece in cut.span):
            masked = [*map(self.stand_ins.masked, pieces[: cut.start]), *tail]
            if size(masked) - size(cut.head) <= (self.budget - size(cut.head)) * MASK_TARGET:
                return Compacted(masked, self._carry(state, pieces, masked), len(tail))
        return self._replace_span(pieces, state, cut, tail)

    def request(self, pieces: Sequence[Piece], state: State, start: int | None) -> list[Message]:
        cut = plan_cut(pieces, state.layout, self.budget, self.settings, start)
        return self._brief(cut).request(self._turns(cut, state), state.summary) if cut.allowance else []

    def _replace_span(
        self, pieces: Sequence[Piece], state: State, cut: Cut, tail: Sequence[Piece]
    ) -> Compacted:
        summary = ""
        unsourced: tuple[str, ...] = ()
        if "summarize" in self.settings.steps:
            read = self._turns(cut, state)
            summary = self.summarizer.fold(self._brief(cut), read, state.summary)
            source = "\n".join([state.summary, *(content_of(piece.item)[0] for piece in pieces)])
            unsourced = tuple({value: 0 for _, value in exact_values(summary) if value not in source})
        if cut.words_lost:
            self.summarizer.remarks.append(f"{cut.words_lost} of the user's messages no longer fit verbatim")
        pointer = self.stand_ins.pointer("\n".join(map(_in_full, pieces[len(cut.head) : cut.start])))
        bare = write_note(self.settings.label, summary, (), pointer)
        batches = self._values(state, pieces)
        shown = "\n".join([summary, _shown([*cut.head, *cut.words, *tail])])
        room = cut.allowance - MESSAGE_TOKENS - count_text(f"{bare}\n{VALUES}\n") - 1
        text = write_note(self.settings.label, summary, fit_values(batches, shown, room), pointer)
        context, layout, kept = _arranged(cut, Piece.made(text, 0), tail)
        return Compacted(context, State(layout, summary, _visible(batches, context)), kept, unsourced)

    def _brief(self, cut: Cut) -> Brief:
        """A third of a small note, where exact values matter most, and more of a large one."""
        opening = f"{self.settings.label} {'[memory 0a1b2c3d4e5f6a7b]' if self.stand_ins.archive else ''}\n"
        most = cut.allowance - MESSAGE_TOKENS - count_text(opening) - 2
        tokens = min(cut.allowance // 3 + max(0, cut.allowance - SMALL_NOTE) // 4, MOST_SUMMARY, most)
        return Brief("summary", history_guideline(self.playbook), tokens, min(2 * tokens, most))

    def _turns(self, cut: Cut, state: State) -> list[str]:
        """The task, for its purpose, and the turns that no summary has covered yet."""
        task = [clip(text, TASK_TOKENS) for text in turns((p for p in cut.head if p.kind == "user"), ())]
        covered = 0 if state.layout.note is None else state.layout.note - state.layout.head
        return [*task, *turns(cut.span[covered:], self.playbook.of_kind("projection"))]

    def _values(self, state: State, pieces: Sequence[Piece]) -> list[list[Value]]:
        if not self.stand_ins.pins:
            return []
        every = (result for piece in pieces for result in piece.results)
        results = [result for result in every if state.is_read_back or not result.text.startswith(MASKED)]
        # A stand-in lists values that are either carried already or superseded.
        carried = {value.text for batch in state.values for value in batch}
        fresh = [
            [value for value in self.stand_ins.values(result) if value.call or value.text not in carried]
            for result in results
        ]
        return current([*state.values, *fresh], [*(None for _ in state.values), *results])

    def _carry(self, state: State, before: Sequence[Piece], after: Sequence[Piece]) -> State:
        return replace(state, is_read_back=False, values=_visible(self._values(state, before), after))


def _arranged(cut: Cut, note: Piece, tail: Sequence[Piece]) -> tuple[list[Piece], Layout, int]:
    """The new context, its layout, and how many pieces at its end follow one another as in the input."""
    head, words, moved, at = cut.head, cut.words, [], 0
    # Anthropic's messages never open with a system message, and it refuses one that a user message follows.
    if head and head[0].kind != "system":
        moved = [piece for piece in [*head, *words] if piece.item.get("role") == "system"]
    if moved:
        head, words = ([piece for piece in part if piece not in moved] for part in (head, words))
        at = next((index for index, piece in enumerate(tail) if piece.kind != "user"), len(tail))
    context = [*head, *words, note, *tail[:at], *moved, *tail[at:]]
    return context, Layout(len(head), len(head) + len(words), cut.replaced), len(tail) - at


def _shown(pieces: Sequence[Piece]) -> str:
    return "\n".join(content_of(piece.item)[0] for piece in pieces if piece.kind != "system")


def _visible(batches: Sequence[Sequence[Value]], context: Sequence[Piece]) -> tuple[tuple[Value, ...], ...]:
    """Nothing hidden is carried, so two conversations that look alike cannot learn of each other."""
    shown = Shown(_shown(context))
    kept = (tuple(value for value in batch if value.text in shown) for batch in batches)
    return tuple(reversed(dict.fromkeys(reversed(list(filter(None, kept))))))


def _in_full(piece: Piece) -> str:
    return "\n".join(f"{message.get('role')}: {render(message)}" for message in as_chat(piece.item))
