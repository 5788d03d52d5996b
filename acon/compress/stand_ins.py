"""What takes the place of one tool result: a placeholder, a clipped copy, a projection or a digest."""

from collections.abc import Sequence

from acon.compress.archive import POINTER, Archive
from acon.compress.cut import LEAST_RESULT
from acon.compress.note import VALUES, fit_values, list_values, read_note
from acon.compress.paths import project
from acon.compress.pieces import Observed, Piece
from acon.compress.pins import Value, ranked, source_of, values_of
from acon.compress.settings import CompressSettings
from acon.compress.summarizer import Brief, Summarizer
from acon.compress.text import OMITTED, clip
from acon.compress.transcript import projected, turn, turns
from acon.models.reply import ModelError
from acon.playbook.entries import ANY_TOOL, Playbook
from acon.playbook.render import observation_guideline
from acon.trajectory.tokens import count_text

MASKED = "[Result removed]"
SHORTENED = "[Result shortened by a model]"
TASK_TOKENS = 500
"""The most of the task that a summarizer is shown."""


class StandIns:
    def __init__(self, playbook: Playbook, settings: CompressSettings, archive: Archive | None) -> None:
        self._playbook = playbook
        self._settings = settings
        self.archive = archive
        self.pins = ranked(playbook.of_kind("pin"))

    def masked(self, piece: Piece) -> Piece:
        if piece.tokens <= LEAST_RESULT or all(result.text.startswith(MASKED) for result in piece.results):
            return piece
        share = self._settings.note_share
        texts = [
            self._with_values(result, self._pointing(MASKED, result), int(count_text(result.text) * share))
            for result in piece.results
        ]
        return min(piece, piece.with_results(texts), key=lambda either: either.tokens)

    def clipped(self, result: Observed, tokens: int) -> str:
        """A summarizer will read it later, so pins change only the list at its end."""
        pointer = self._pointing("", result)
        text = projected(result, self._playbook.of_kind("projection"))
        if (spare := tokens - count_text(text + pointer)) < 0:
            spare = int(tokens * self._settings.note_share)
            text = clip(text, tokens - spare - count_text(pointer) - 1)
        return self._with_values(result, text + pointer, spare)

    def on_arrival(self, pieces: Sequence[Piece], first: int, summarizer: Summarizer) -> list[Piece]:
        """With the large results shortened that the agent's model has not read yet, from index `first` on."""
        reply = [index for index, piece in enumerate(pieces) if piece.kind == "reply"][-1:]
        first = max([first, *reply])
        asked = [p for p in pieces if p.kind == "user" and not p.said.startswith(self._settings.label)]
        about = [*asked[:1], *asked[1:][-1:], *(pieces[index] for index in reply)]
        goal = "\n".join(clip(text, TASK_TOKENS) for text in turns(about, ()))
        arrived = (
            piece.with_results([self._shortened(result, goal, summarizer) for result in piece.results])
            for piece in pieces[first:]
        )
        return [*pieces[:first], *arrived]

    def values(self, result: Observed) -> list[Value]:
        """What the pins select from a result, or what its stand-in lists."""
        text = POINTER.sub("", result.text)
        if not _stands_in(text):
            return values_of(self.pins, Observed(result.call, text))
        # A tool could imitate a stand-in, so the list is not believed about where a value came from.
        listed = read_note(f"\n{text}")[1] if self.pins else []
        return [value._replace(source=source_of(result.call)) for value in listed]

    def pointer(self, text: str) -> str:
        return self.archive.put(text) if self.archive else ""

    def _shortened(self, result: Observed, goal: str, summarizer: Summarizer) -> str | None:
        most = self._settings.observation_tokens
        if count_text(result.text) <= most or _stands_in(result.text):
            return None
        if (text := self._projected(result)) != result.text:
            return self._pointing(text, result)
        if summarizer.model is None:
            return self.clipped(result, most)
        brief = Brief("observation", observation_guideline(self._playbook), most // 3, most * 2 // 3, goal)
        try:
            text = summarizer.fold(brief, [turn(f"Result of {result.call.tool}", result.text)])
        except ModelError as error:
            summarizer.remarks.append(f"a result of {result.call.tool} stays whole: {error}")
            return None
        return self._with_values(result, f"{self._pointing(SHORTENED, result)}\n{text}", most // 4)

    def _with_values(self, result: Observed, text: str, tokens: int) -> str:
        """`text`, and in `tokens` more the pinned values that it lacks."""
        found = [value._replace(source=result.call.tool) for value in self.values(result)]
        values = fit_values([found], text, tokens - count_text(f"\n{VALUES}\n"))
        return f"{text}\n{VALUES}\n{list_values(values)}" if values else text

    def _projected(self, result: Observed) -> str:
        """With the pinned fields too, since what the agent is not shown cannot be carried on."""
        tool = result.call.tool
        paths = [path for e in self._playbook.of_kind("projection") if e.tool == tool for path in e.paths]
        if not paths or project(result.text, paths) == result.text:
            return result.text
        pinned = [
            path for pin in self.pins if pin.tool in (tool, ANY_TOOL) for path in pin.paths if path != "$"
        ]
        return project(result.text, [*paths, *pinned])

    def _pointing(self, text: str, result: Observed) -> str:
        return f"{text} {self.pointer(result.text)}" if self.archive else text


def _stands_in(text: str) -> bool:
    return text.startswith((MASKED, SHORTENED)) or (f"\n{VALUES}\n" in text and OMITTED in text)
