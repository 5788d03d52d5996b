"""One compaction: the steps of a strategy, applied to a context that has passed its budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from acon.compress.archive import POINTER, Archive
from acon.compress.cut import LEAST_RESULT, Cut, Layout, head_of, plan_cut
from acon.compress.note import VALUES, fit_values, list_values, read_note, shows, write_note
from acon.compress.observations import MASKED, SHORTENED, fit_results
from acon.compress.paths import project
from acon.compress.pieces import Observed, Piece, size
from acon.compress.pins import Value, current, ranked, values_of
from acon.compress.settings import CompressSettings
from acon.compress.summarizer import Brief, Summarizer
from acon.compress.text import clip, without_blobs
from acon.compress.transcript import turn, turns
from acon.models.reply import ModelError
from acon.playbook.entries import ANY_TOOL, Content, Playbook
from acon.playbook.render import history_guideline, observation_guideline
from acon.trajectory.messages import Message, render
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import MESSAGE_TOKENS, content_of, count_text
from acon.trajectory.values import exact_values

SMALL_NOTE = 300
MOST_SUMMARY = 2000
TASK_TOKENS = 500
MASK_TARGET = 0.7
"""Masking is enough if it leaves no more than this share of the room for history in use."""


@dataclass(frozen=True)
class State:
    """What is carried from one compaction to the next. Each of its values is somewhere in the context."""

    layout: Layout
    summary: str = ""
    values: tuple[tuple[Value, ...], ...] = ()
    """By the result that they came from, oldest first."""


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
        return State(Layout(head))
    summary, values = read_note(pieces[note].said)
    task = next(index for index in range(head) if pieces[index].kind == "user")
    layout = Layout(min(task + 1, note), note, int(pieces[note].tokens / settings.note_share))
    return State(layout, summary, (tuple(values),))


@dataclass
class Compaction:
    playbook: Playbook
    settings: CompressSettings
    budget: int
    """For the messages alone."""
    summarizer: Summarizer
    archive: Archive | None

    def run(self, pieces: Sequence[Piece], state: State, start: int | None = None) -> Compacted:
        """Raises NoRoomError or ModelError, and then nothing has changed."""
        if self.settings.thinking == "drop":
            pieces = [piece.without_thinking() for piece in pieces]
        cut = plan_cut(pieces, state.layout, self.budget, self.settings, start)
        tail = fit_results(cut.tail, cut.tail_limit, self._clip)
        if tail is not cut.tail:
            self.summarizer.remarks.append("the latest tool results were too long to keep whole")
        if not cut.allowance:
            return Compacted([*cut.head, *tail], self._carry(state, pieces, [*cut.head, *tail]), len(tail))
        if "mask" in self.settings.steps and not any(piece.broken for piece in cut.span):
            masked = [*map(self._masked, pieces[: cut.start]), *tail]
            if size(masked) - size(cut.head) <= (self.budget - size(cut.head)) * MASK_TARGET:
                return Compacted(masked, self._carry(state, pieces, masked), len(tail))
        return self._replace_span(pieces, state, cut, tail)

    def request(self, pieces: Sequence[Piece], state: State, start: int | None) -> list[Message]:
        cut = plan_cut(pieces, state.layout, self.budget, self.settings, start)
        return self._brief(cut).request(self._turns(cut, state), state.summary) if cut.allowance else []

    def shorten_arrivals(self, pieces: Sequence[Piece], first: int) -> list[Piece]:
        """Results after the last reply, which the agent's model has not read yet, from index `first` on."""
        replies = [index for index, piece in enumerate(pieces) if piece.kind == "reply"]
        first = max(first, *replies[-1:], 0)
        asked = [piece for piece in pieces if piece.kind == "user" and not self._is_note(piece)]
        about = [*asked[:1], *asked[1:][-1:], *(pieces[index] for index in replies[-1:])]
        goal = "\n".join(clip(text, TASK_TOKENS) for text in turns(about, ()))
        arrived = (
            p.with_results([self._shorten(result, goal) for result in p.results]) for p in pieces[first:]
        )
        return [*pieces[:first], *arrived]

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
        pointer = self._put("\n".join(map(_in_full, pieces[len(cut.head) : cut.start])))
        bare = write_note(self.settings.label, summary, (), pointer)
        batches = self._values(state, pieces)
        shown = "\n".join([summary, _shown([*cut.head, *cut.words, *tail])])
        room = cut.allowance - MESSAGE_TOKENS - count_text(f"{bare}\n{VALUES}\n") - 1
        note = Piece.made(
            write_note(self.settings.label, summary, fit_values(batches, shown, room), pointer), 0
        )
        context = [*cut.head, *cut.words, note, *tail]
        layout = Layout(len(cut.head), len(cut.head) + len(cut.words), cut.replaced)
        return Compacted(context, State(layout, summary, _visible(batches, context)), len(tail), unsourced)

    def _brief(self, cut: Cut) -> Brief:
        """A third of a small note, where exact values matter most, and more of a large one."""
        opening = f"{self.settings.label} {'[memory 0a1b2c3d4e5f6a7b]' if self.archive else ''}\n"
        most = cut.allowance - MESSAGE_TOKENS - count_text(opening) - 2
        tokens = min(cut.allowance // 3 + max(0, cut.allowance - SMALL_NOTE) // 4, MOST_SUMMARY, most)
        return Brief("summary", history_guideline(self.playbook), tokens, min(2 * tokens, most))

    def _turns(self, cut: Cut, state: State) -> list[str]:
        """The task, for its purpose, and the turns that no summary has covered yet."""
        task = [clip(text, TASK_TOKENS) for text in turns((p for p in cut.head if p.kind == "user"), ())]
        covered = 0 if state.layout.note is None else state.layout.note - state.layout.head
        return [*task, *turns(cut.span[covered:], self.playbook.of_kind("projection"))]

    def _values(self, state: State, pieces: Sequence[Piece]) -> list[list[Value]]:
        results = [result for piece in pieces for result in piece.results]
        # What was taken from a result before it was cut down is already among the carried values.
        fresh = [values_of(self._pins, result) if not _stands_in(result.text) else [] for result in results]
        batches = current([*state.values, *fresh], [*(None for _ in state.values), *results])
        cut_down = (_listed(result) for result in results if self._pins and _stands_in(result.text))
        known = {value.text for batch in (*state.values, *fresh) for value in batch}
        return [*batches, *([value for value in batch if value.text not in known] for batch in cut_down)]

    def _carry(self, state: State, before: Sequence[Piece], after: Sequence[Piece]) -> State:
        return replace(state, values=_visible(self._values(state, before), after))

    def _masked(self, piece: Piece) -> Piece:
        if piece.tokens <= LEAST_RESULT or all(result.text.startswith(MASKED) for result in piece.results):
            return piece
        share = self.settings.note_share
        texts = [self._stand_in(r, f"{MASKED} {self._put(r.text)}".strip(), share) for r in piece.results]
        return min(piece, piece.with_results(texts), key=lambda either: either.tokens)

    def _clip(self, result: Observed, tokens: int) -> str:
        text = without_blobs(self._projected(result))
        if count_text(text) <= tokens and not self.archive:
            return text
        pointer = self._put(result.text)
        for_values = int(tokens * self.settings.note_share)
        text = f"{clip(text, tokens - for_values - count_text(pointer) - 1)} {pointer}".rstrip()
        return self._stand_in(result, text, for_values / count_text(result.text))

    def _shorten(self, result: Observed, goal: str) -> str | None:
        most = self.settings.observation_tokens
        if count_text(result.text) <= most or _stands_in(result.text):
            return None
        if (text := self._projected(result)) != result.text:
            return f"{text} {self._put(result.text)}".rstrip()
        if self.summarizer.model is None:
            return self._clip(result, most)
        brief = Brief("observation", observation_guideline(self.playbook), most // 3, most * 2 // 3, goal)
        try:
            text = self.summarizer.fold(brief, [turn(f"Result of {result.call.tool}", result.text)])
        except ModelError as error:
            self.summarizer.remarks.append(f"a result of {result.call.tool} stays whole: {error}")
            return None
        text = f"{SHORTENED} {self._put(result.text)}".rstrip() + f"\n{text}"
        return self._stand_in(result, text, most / 4 / count_text(result.text))

    def _stand_in(self, result: Observed, text: str, share: float) -> str:
        """`text`, and the pinned values it lacks in at most that share of the result's tokens."""
        room = int(count_text(result.text) * share) - count_text(f"\n{VALUES}\n") - 1
        found = _listed(result) if _stands_in(result.text) else values_of(self._pins, result)
        values = fit_values([[value._replace(source=result.call.tool) for value in found]], text, room)
        return f"{text}\n{VALUES}\n{list_values(values)}" if values else text

    def _projected(self, result: Observed) -> str:
        """With the pinned fields too, since what the agent is not shown cannot be carried on."""
        tool = result.call.tool
        paths = [path for e in self.playbook.of_kind("projection") if e.tool == tool for path in e.paths]
        if not paths or project(result.text, paths) == result.text:
            return result.text
        pinned = [path for pin in self._pins if pin.tool in (tool, ANY_TOOL) for path in pin.paths]
        return project(result.text, [*paths, *pinned])

    def _put(self, text: str) -> str:
        return self.archive.put(text) if self.archive else ""

    def _is_note(self, piece: Piece) -> bool:
        return piece.said.startswith(self.settings.label)

    @cached_property
    def _pins(self) -> list[Content]:
        return ranked(self.playbook.of_kind("pin"))


def _stands_in(text: str) -> bool:
    return text.startswith((MASKED, SHORTENED)) or f"\n{VALUES}\n" in text


def _listed(result: Observed) -> list[Value]:
    return read_note("\n" + POINTER.sub("", result.text))[1]


def _shown(pieces: Sequence[Piece]) -> str:
    return "\n".join(content_of(piece.item)[0] for piece in pieces if piece.kind != "system")


def _visible(batches: Sequence[Sequence[Value]], context: Sequence[Piece]) -> tuple[tuple[Value, ...], ...]:
    """Nothing hidden is carried, so two conversations that look alike cannot learn of each other."""
    shown = _shown(context)
    kept = (tuple(value for value in batch if shows(shown, value.text)) for batch in batches)
    return tuple(filter(None, kept))


def _in_full(piece: Piece) -> str:
    return "\n".join(f"{message.get('role')}: {render(message)}" for message in as_chat(piece.item))
