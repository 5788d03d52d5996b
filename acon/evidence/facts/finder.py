"""Asking a model which facts of a removed span the later steps needed, and checking its answer."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator

from acon.compress.text import clip, without_blobs
from acon.evidence.facts.prompting import ask, null_as, request, tagged
from acon.evidence.facts.records import Fact, Findings, Harm, Kind
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import ContextOverflowError
from acon.models.settings import USUAL_WINDOW
from acon.trajectory.messages import Call, Message, calls_of, observations, text_of
from acon.trajectory.tokens import count_request, count_text

PROMPT = read_text(Path(__file__).with_name("finder.md"))

WINDOW_SHARE = 0.7
"""The rest of the model's window is for its reply, and for a tokenizer that counts more than ours."""
LEAST_ROOM = 500
OPENING_TOKENS = 4000
LATER_TOKENS = (8000, 20_000)
"""The later steps get half as many tokens as the span, within these bounds."""
LATER_STEP_TOKENS = 1000
LATER_RESULT_TOKENS = 500

HEADING = re.compile(r"^(?=\W{0,3}\[\d+ \w+\])", re.MULTILINE)
LAYOUT = re.compile(r"""\\+[nrt]|[\s\\"'`<]|&lt;""")
"""What a faithful quote may still change: spacing, escapes and quotation marks."""


def _one_of(choices: Any, default: str) -> BeforeValidator:
    return BeforeValidator(
        lambda value: word if (word := str(value).lower()) in get_args(choices) else default
    )


class _ListedFact(BaseModel):
    text: Annotated[str, null_as("")]
    kind: Annotated[Kind, _one_of(Kind, "other")]
    source: Annotated[int, null_as(-1)]
    quote: Annotated[str, null_as("")]
    used_at: Annotated[int, null_as(-1)]
    use: Annotated[str, null_as("")]
    harm: Annotated[Harm, _one_of(Harm, "relook")]


class _Event(BaseModel):
    at: Annotated[int, null_as(-1)]
    text: Annotated[str, null_as("")]


class _Answer(BaseModel):
    facts: Annotated[list[_ListedFact], null_as([])]
    approvals: Annotated[list[_Event], null_as([])]
    outcomes: Annotated[list[_Event], null_as([])]


def find_facts(
    messages: Sequence[Message], start: int, kept_from: int, at: int, until: int, model: Model
) -> Findings:
    """The facts that `messages[at:until]` needed and that only `messages[start:kept_from]` held.

    The messages before the first reply, and `messages[kept_from:at]`, stay in the agent's context.
    It takes one call, or one for each part of a span that is too long for the model's window.
    """
    boundary = _Boundary(messages, start, kept_from, at, until, model.settings.context_window)
    answers = [ask(model, part, _Answer) for part in boundary.requests()]
    checked = (boundary.check(fact) for answer in answers for fact in answer.facts)
    return Findings(
        facts=list({fact.text: fact for fact in checked if fact}.values()),
        approvals=_before(at, (event for answer in answers for event in answer.approvals)),
        outcomes=_before(at, (event for answer in answers for event in answer.outcomes)),
        starts_mid_run=any(message["role"] == "assistant" for message in messages[:start]),
    )


def finder_tokens(
    messages: Sequence[Message], start: int, kept_from: int, at: int, until: int, window: int = USUAL_WINDOW
) -> int:
    """The prompt tokens that `find_facts` sends to a model with that context window."""
    return sum(map(count_request, _Boundary(messages, start, kept_from, at, until, window).requests()))


def numbered(messages: Sequence[Message], positions: Iterable[int]) -> dict[int, str]:
    """The messages at `positions` as text, each under a heading that no text can imitate: `[7 result]`."""
    results = {result.position for result in observations(messages)}
    texts = {}
    for position in positions:
        message = messages[position]
        text = "\n".join(filter(None, [text_of(message).strip(), *map(_call_text, calls_of(message))]))
        role = "result" if position in results else message["role"]
        texts[position] = f"[{position} {role}]\n{HEADING.sub('> ... ', without_blobs(text))}"
    return texts


class _Boundary:
    """The parts of a run around one boundary, as the finder reads them."""

    def __init__(
        self, messages: Sequence[Message], start: int, kept_from: int, at: int, until: int, window: int
    ) -> None:
        self._room = int(window * WINDOW_SHARE) - count_request(request(PROMPT, ""))
        if self._room < LEAST_ROOM:
            raise ContextOverflowError(
                f"A context window of {window:,} tokens is too small to find facts in."
            )
        replies = [position for position, message in enumerate(messages) if message["role"] == "assistant"]
        self._replies = set(replies)
        self._opening = numbered(messages, range(min([start, *replies])))
        self._span = numbered(messages, range(start, kept_from))
        self._tail = numbered(messages, range(kept_from, at))
        self._later = self._first_steps(numbered(messages, range(at, min(until, len(messages)))))
        self._quotable = {position: _bare(text) for position, text in self._span.items()}
        self._kept = [_bare(text) for text in [*self._opening.values(), *self._tail.values()]]

    def requests(self) -> list[list[Message]]:
        """One request for each part of the span, with the same messages around it."""
        opening = _fitted(self._opening.values(), min(OPENING_TOKENS, self._room // 8))
        recent = _fitted(self._tail.values(), self._room // 4)
        later = "\n".join(self._later.values())
        room = self._room - count_text(tagged(opening=opening, removed="", recent=recent, later=later))
        return [
            request(PROMPT, tagged(opening=opening, removed=part, recent=recent, later=later))
            for part in _parts(self._span.values(), room)
        ]

    def check(self, listed: _ListedFact) -> Fact | None:
        """The fact with the source that holds its quote, or None if the run does not bear it out."""
        quote = _bare(listed.quote)
        sources = [position for position, text in self._quotable.items() if quote and quote in text]
        is_used = listed.used_at in self._later and listed.used_at in self._replies
        if not (listed.text.strip() and sources and is_used) or any(quote in text for text in self._kept):
            return None
        source = min(sources, key=lambda position: abs(position - listed.source))
        return Fact(**{**listed.model_dump(), "source": source})

    def _first_steps(self, later: dict[int, str]) -> dict[int, str]:
        """As many later messages as fit. Results are clipped hardest, since only steps can use a fact."""
        least, most = LATER_TOKENS
        room = min(max(least, sum(map(count_text, self._span.values())) // 2), most, self._room // 3)
        shown = {}
        for position, whole in later.items():
            limit = LATER_STEP_TOKENS if position in self._replies else LATER_RESULT_TOKENS
            text = clip(whole, min(limit, self._room // 6))
            if (room := room - count_text(text)) < 0:
                break
            shown[position] = text
        return shown


def _call_text(call: Call) -> str:
    """Text arguments are not written as JSON, whose escapes cost tokens and spoil quotes."""
    if not isinstance(call.arguments, dict):
        return f"{call.tool}({call.arguments})"
    arguments = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
    )
    return f"{call.tool}({', '.join(arguments)})"


def _bare(text: str) -> str:
    return LAYOUT.sub("", text)


def _fitted(texts: Iterable[str], tokens: int) -> str:
    """The texts within `tokens`. The longest are clipped first."""
    texts = list(texts)
    for done, (size, index) in enumerate(sorted((count_text(text), n) for n, text in enumerate(texts))):
        share = tokens // (len(texts) - done)
        texts[index] = clip(texts[index], share)
        tokens -= min(size, share)
    return "\n".join(texts)


def _parts(texts: Iterable[str], tokens: int) -> Iterator[str]:
    """The texts in order, joined into parts of at most `tokens`."""
    part: list[str] = []
    used = 0
    for text in (clip(whole, tokens) for whole in texts):
        size = count_text(text) + 1
        if part and used + size > tokens:
            yield "\n".join(part)
            part, used = [], 0
        part.append(text)
        used += size
    yield "\n".join(part)


def _before(at: int, events: Iterable[_Event]) -> list[str]:
    """What had happened by the boundary, oldest first. A later success would excuse an invented one."""
    ordered = sorted(events, key=lambda event: event.at)
    return list(dict.fromkeys(event.text for event in ordered if event.at < at and event.text))
