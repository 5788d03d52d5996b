"""Asking a model for shorter text, and accepting only a whole answer."""

import re
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from acon.compress.note import VALUES
from acon.compress.text import clip, whole_sentences
from acon.compress.transcript import turn
from acon.models.model import Model
from acon.models.reply import BadReplyError, ContextOverflowError, ModelError, ModelSetupError, Reply
from acon.trajectory.messages import Message
from acon.trajectory.tokens import content_of, count_request, count_text

ATTEMPTS = 2
HALVINGS = 12
REPLY_TOKENS = 4096
"""Leaves room to reason, and every provider allows it."""
WORDS_PER_TOKEN = 0.5
"""Summaries of coding runs, with their paths and code, hold about this many."""
LATER_TOKENS = 2000
LEAST_WINDOW = 1000
LEAST_CHUNK = 100
MOST_PARTS = 64
OPENINGS = {"summary": "The user", "observation": "The result"}

THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
_HEADING = re.compile(r"\s*(?:#{1,6} .{,40}|\*\*[^*]{,40}\*\*:?)\s*")
NOT_A_SUMMARY = {
    "the model refused": re.compile(
        r"\A(?:(?:I['’]m|I am) (?:very )?sorry|sorry|I apologi[sz]e|unfortunately)?[,. ]*(?:but )?"
        r"I(?: can(?:no|['’])t| can not| won['’]t|(?:['’]m| am) (?:unable|not able) to) "
        r"(?:help|assist|comply|summari[sz]e|provide|do that|fulfil)",
        re.IGNORECASE,
    ),
    "the reply was an error message": re.compile(
        r"\A\W{0,2}(?:API error|error(?: generating summary| code|\"):"
        r"|error:(?:\s+\S+){1,7}\s*\Z|Traceback \(most)",
        re.IGNORECASE,
    ),
    "the reply was tool-protocol text": re.compile(
        r"\A(?:<[|｜]|\[TOOL_CALLS\]|\{\s*\"(?:name|tool|tool_calls)\":)"
        r"|^<(?:tool_call|function_calls?|function=|invoke )|<[|｜]+(?:tool|DSML)",
        re.MULTILINE,
    ),
    "the reply said that there was nothing to summarize": re.compile(
        r"\A(?=.{,300}\Z)(?:.*\bnothing (?:\w+ )?to summari[sz]e"
        r"|[^.]{,40}(?:\bno|n['’]t \w+ (?:an?|any|the)|\bprovide the) (?:prior )?(?:conversation|transcript)"
        r"|the (?:conversation|transcript) (?:is|was|appears to be) (?:empty|blank|missing))",
        re.IGNORECASE | re.DOTALL,
    ),
    "the reply held no words": re.compile(r"\A\W*\Z"),
}


@dataclass(frozen=True)
class SummaryPrompt:
    """All that a summarizer is told besides the transcript."""

    template: str
    guideline: str
    tokens: int
    """The length to ask for."""
    limit: int
    """The length to accept."""
    goal: str = ""
    later: str = ""
    """The turns that follow the transcript and stay in the context."""

    @property
    def words(self) -> int:
        """The length to ask for, in words."""
        return max(10, int(self.tokens * WORDS_PER_TOKEN) // 5 * 5)

    def request(self, turns: Sequence[str], earlier: str = "") -> list[Message]:
        """The history comes first, so that providers can reuse it under another guideline."""
        transcript = "\n".join([turn("Earlier summary", earlier), *turns] if earlier else turns)
        later = f"<later_turns>\n{self.later}\n</later_turns>\n" if self.later else ""
        fields = {"guideline": self.guideline, "words": self.words, "goal": self.goal, "later": later}
        return [
            {"role": "user", "content": _template(self.template).substitute(fields, transcript=transcript)}
        ]


@dataclass
class Summarizer:
    """Calls the model during one call to the compressor, and records how that went."""

    model: Model | None
    sample: str = ""
    conversation: Sequence[Message] = ()
    """Where a secret may be named that a transcript holds without its name."""
    stops_on_setup_error: bool = False
    """Whether a wrong key or address is raised as such, or counts as one more failed summary."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    replies: list[Reply] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    failure: str = ""

    def redacted(self, texts: Iterable[str]) -> list[str]:
        """The texts with a placeholder for each secret."""
        from acon.trajectory.records import Trajectory
        from acon.trajectory.redact import redact_trajectory

        known = [content_of(item)[0] for item in self.conversation]
        run = Trajectory.model_construct(task="", messages=[{"texts": [*known, *texts]}])
        return list(redact_trajectory(run).messages[0]["texts"][len(known) :])

    def summarize_in_chunks(self, prompt: SummaryPrompt, turns: Sequence[str], earlier: str = "") -> str:
        """One summary of `earlier` and `turns`, in as many calls as the model's window demands."""
        assert self.model
        window = self.model.settings.context_window
        earlier, goal, later, *turns = self.redacted([earlier, prompt.goal, prompt.later, *turns])
        tokens, limit = min(prompt.tokens, window // 7), min(prompt.limit, window // 6)
        prompt = replace(
            prompt, tokens=tokens, limit=limit, goal=goal, later=clip(later, min(LATER_TOKENS, window // 12))
        )
        params = self._params(prompt, window)
        # Another tokenizer may count a third more than ours.
        room = (window - params.get("max_tokens", prompt.tokens)) * 3 // 4 - count_request(prompt.request([]))
        waiting, halvings = deque(turns), 0
        while waiting:
            chunk = self._take(waiting, max(LEAST_CHUNK, room - count_text(earlier)))
            try:
                earlier = self._ask(prompt, prompt.request(chunk, earlier), params)
            except ModelSetupError as error:
                if self.stops_on_setup_error:
                    raise
                raise ModelError(" ".join(str(error).split()), error.status) from error
            except ContextOverflowError as error:
                if (halvings := halvings + 1) > HALVINGS:
                    raise
                sent = count_text("\n".join([earlier, *chunk]))
                prompt = replace(prompt, later=clip(prompt.later, sent // 8))
                if isinstance(error, _PromptCutError):
                    room = min(sent * 3 // 4, error.read * 3 // 4 - count_request(prompt.request([])))
                # Servers count the room for the reply against the window too, so the larger part is halved.
                elif params.get("max_tokens", 0) > max(sent, 2 * prompt.tokens):
                    params["max_tokens"] //= 2
                else:
                    room = sent // 2
                waiting.extendleft(reversed(chunk))
        return earlier

    def _take(self, waiting: deque[str], room: int) -> list[str]:
        """The next turns that fit. One that is longer than a whole request is read in parts."""
        if (tokens := count_text(waiting[0])) > room:
            text = waiting.popleft()
            if tokens > MOST_PARTS * room:
                self.remarks.append("the summarizer read only the head and tail of one very long message")
                text, tokens = clip(text, MOST_PARTS * room), MOST_PARTS * room
            speaker = text[:40].partition(": ")[0]
            end = len(text) * room * 9 // (tokens * 10)
            end = max(text.rfind(" ", end * 3 // 4, end), text.rfind("\n", end * 3 // 4, end), 0) or end
            waiting.appendleft(turn(speaker, text[end:]))
            return [text[:end]]
        chunk = []
        while waiting and (room := room - count_text(waiting[0])) >= 0:
            chunk.append(waiting.popleft())
        return chunk

    def _ask(self, prompt: SummaryPrompt, request: list[Message], params: dict[str, Any]) -> str:
        assert self.model
        too_long, fault = "", BadReplyError("the summary was far too long")
        for attempt in range(ATTEMPTS):
            if self.cancelled.is_set():
                raise ModelError("the call was cancelled")
            sample = f"{self.sample}/{attempt}" if attempt else self.sample
            expect = {"opening": OPENINGS[prompt.template], "words": prompt.words}
            self.replies.append(self.model.complete(request, sample=sample, expect=expect, **params))
            _check_was_read(request, self.replies[-1])
            try:
                text = _accepted(self.replies[-1])
            except BadReplyError as error:
                fault = error
                if self.replies[-1].finish == "length":
                    params = _after_cut_off(params)
                continue
            if count_text(text) <= prompt.limit:
                return text
            # Its own summary is far cheaper for the model to read again than the transcript.
            shorter = int(len(text.split()) * 0.9 * prompt.tokens / count_text(text) / WORDS_PER_TOKEN)
            prompt = replace(prompt, tokens=min(prompt.tokens, shorter), later="")
            too_long, request = text, prompt.request([], text)
        if not (text := whole_sentences(too_long, prompt.limit)):
            raise fault
        self.remarks.append("the summary was too long, so its last sentences were left out")
        return text

    def _params(self, prompt: SummaryPrompt, window: int) -> dict[str, Any]:
        assert self.model
        settings = self.model.settings
        if {"max_tokens", "max_completion_tokens"} & settings.params.keys():
            return {}
        return {"max_tokens": min(max(prompt.tokens * 3 // 2, REPLY_TOKENS), window // 3)}


class _PromptCutError(ContextOverflowError):
    """The server dropped part of the prompt without an error, as Ollama does at its window."""

    def __init__(self, read: int) -> None:
        super().__init__(f"the model read only {read:,} tokens of its prompt")
        self.read = read


def _check_was_read(request: list[Message], reply: Reply) -> None:
    """Tokenizers differ, so the server's count must be far below ours, or stop at a power of two."""
    read, sent = reply.prompt_tokens, count_request(request)
    is_at_window = -read % 1024 <= 8 and (read + -read % 1024).bit_count() == 1
    if LEAST_WINDOW <= read < sent * (0.9 if is_at_window else 0.5):
        raise _PromptCutError(read)


def _after_cut_off(params: dict[str, Any]) -> dict[str, Any]:
    """The model may have spent its tokens on reasoning."""
    most = params.get("max_tokens", 0)
    return {"max_tokens": max(most, 4 * REPLY_TOKENS)} if most >= REPLY_TOKENS else params


def _accepted(reply: Reply) -> str:
    text = THINKING.sub("", reply.whole_text()).replace(VALUES, "Exact values").strip()
    for fault, pattern in NOT_A_SUMMARY.items():
        if pattern.search(text):
            raise BadReplyError(fault)
    if _is_empty_form(text):
        raise BadReplyError("the reply was an empty form")
    return text


def _is_empty_form(text: str) -> bool:
    """Whether the text is headings or labels over nothing, or over one short placeholder again and again."""
    lines = [line.partition(": ")[2] or line for line in text.split("\n") if not _HEADING.fullmatch(line)]
    said = [words for line in lines if (words := " ".join(re.findall(r"\w+", line.lower())))]
    return not said or (len(said) > 1 and len(set(said)) == 1 and len(said[0]) < 20)


@cache
def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8").rstrip())
