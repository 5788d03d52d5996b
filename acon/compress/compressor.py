"""The compressor that agents call before each request to their model."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from acon.compress.boundaries import Boundary
from acon.compress.cache import CachedCompaction, Failure, Prefix, PrefixCache, prefix_hashes
from acon.compress.compaction import Compactor
from acon.compress.context import ContextMessage, Edit, lasting_length, read_context
from acon.compress.conversation import Conversation
from acon.compress.cut import NoRoomError
from acon.compress.functions import ModelFunction, function_model
from acon.compress.items import as_dict, is_reply
from acon.compress.result import Result
from acon.compress.settings import CompressSettings
from acon.compress.state import UNSUMMARIZED, State, read_state
from acon.compress.summarizer import Summarizer
from acon.compress.tools.archive import TOOLS, Archive
from acon.errors import AconError
from acon.files import validate
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.parallel import in_background
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import STARTER, read_policy
from acon.trajectory.messages import Message, ToolSchema, text_of
from acon.trajectory.tokens import content_of
from acon.trajectory.values import exact_values

Tools = Sequence[ToolSchema] | None

PAUSE_SECONDS = 30
"""The least time between attempts to make up for a summary that keeps failing."""


class Compressor:
    """Keeps an agent's requests within a token budget. One can serve many conversations and threads."""

    def __init__(
        self,
        playbook: Playbook,
        model: Model | None,
        context_budget: int,
        settings: CompressSettings | None = None,
    ) -> None:
        self.playbook = playbook
        self.model = model
        self.context_budget = context_budget
        self.settings = settings or CompressSettings()
        if not isinstance(context_budget, int) or context_budget < 1:
            raise AconError(
                f"The context budget is a number of tokens, such as 8000, not {context_budget!r}."
            )
        if model is None and self.settings.needs_model:
            raise AconError(
                f"The {self.settings.strategy} strategy needs a model. Name one, or use window or mask."
            )
        self._hash = playbook.hash
        self._strategies = self.settings.strategies
        self._acts_on_arrival = any(strategy.acts_on_arrival for strategy in self._strategies)
        self._needs_archive = self.settings.needs_context_tools
        self._cache = PrefixCache()
        self._function: ModelFunction | None = None

    @classmethod
    def load(
        cls,
        guideline: str | PathLike[str] | None = None,
        model: str | ModelFunction | None = None,
        *,
        context_budget: int | None = None,
        api_base: str | None = None,
        timeout: float = 120,
        window: int | None = None,
        **settings: Any,
    ) -> Self:
        """Make a compressor from a guideline file, or with none from the starter playbook.

        The budget and strategy default to those that the file was exported under.
        `settings` are those of `[compress]` in acon.toml.
        `timeout` is in seconds for one call to `model`, and `window` is that model's context window.
        """
        summarizer = None
        if model is not None:
            name, attempts = ("the model function", 1) if callable(model) else (model, 2)
            given = {"model": name, "api_base": api_base, "timeout": timeout, "window": window}
            model_settings = validate(ModelSettings, {**given, "attempts": attempts}, "Compressor.load")
            summarizer = function_model(model, model_settings) if callable(model) else Model(model_settings)
        policy = read_policy(Path(guideline or STARTER))
        if (budget := policy.context_budget if context_budget is None else context_budget) is None:
            raise AconError("Give the most tokens that a request may hold, such as context_budget=8000.")
        if policy.strategy and settings.get("strategy") is None:
            settings["strategy"] = policy.strategy
        compressor = cls(
            policy.playbook, summarizer, budget, validate(CompressSettings, settings, "Compressor.load")
        )
        compressor._function = model if callable(model) else None
        return compressor

    def compress(
        self,
        messages: Sequence[Any],
        tools: Tools = None,
        sample: str = "",
        *,
        system: Any = None,
        input_tokens: int | None = None,
    ) -> Result:
        """The messages to send. Pass the whole history, or the last result's messages and what followed.

        `system` is a system prompt that is sent apart from the messages. `input_tokens` is the
        provider's count of the request that the last reply answered, and corrects our own.
        """
        conversation = Conversation(messages, tools, system, self._hash)
        return self._compress(conversation, self._summarizer(conversation, sample), input_tokens)

    async def acompress(
        self,
        messages: Sequence[Any],
        tools: Tools = None,
        sample: str = "",
        *,
        system: Any = None,
        input_tokens: int | None = None,
    ) -> Result:
        """Like `compress`, without holding up the event loop. Once cancelled, it starts no further call."""
        import asyncio

        loop, started = asyncio.get_running_loop(), []

        def schedule(coroutine: Any) -> Future[Any]:
            started.append(asyncio.run_coroutine_threadsafe(coroutine, loop))
            if summarizer.cancelled.is_set():
                started[-1].cancel()
            return started[-1]

        conversation = Conversation(messages, tools, system, self._hash)
        summarizer = self._summarizer(conversation, sample)
        if self._function and self.model:
            summarizer.model = function_model(self._function, self.model.settings, schedule)
        # The loop's own pool has a handful of threads, which slow summaries would soon use up.
        outcome = in_background(lambda: self._compress(conversation, summarizer, input_tokens))
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            summarizer.cancelled.set()
            for call in started:
                call.cancel()

    def compress_recorded(
        self, messages: Sequence[Message], tools: Tools, boundaries: Iterable[Boundary], sample: str = ""
    ) -> Iterator[Result]:
        """Compress a recorded run at the given boundaries, each building on the one before.

        A boundary is honoured whatever the budget. ModelSetupError and LimitReachedError are raised.
        """
        cached, last = CachedCompaction(), 0
        for at, kept_from in boundaries:
            conversation = Conversation(messages[:at], tools, None, self._hash)
            summarizer = Summarizer(self.model, sample, conversation.items, stops_on_setup_error=True)
            # Results are shortened request by request, as they were when the run was live.
            for end in range(last + 1, at) if self._acts_on_arrival else ():
                if is_reply(messages[end]) and not is_reply(messages[end - 1]):
                    request = Conversation(messages[:end], tools, None, self._hash)
                    cached = self._on_arrival(
                        request, cached, self._compactor(request, summarizer, self.context_budget)
                    )
            result, cached = self._step(conversation, cached, summarizer, self.context_budget, at - kept_from)
            last = at
            yield result

    def memory_tools(self, shape: Literal["chat", "responses", "anthropic"] = "chat") -> list[ToolSchema]:
        """The schemas of `memory_search` and `memory_get`, to offer an agent under `offload`."""
        if shape == "anthropic":
            return [
                {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
                for t in TOOLS
            ]
        return [{"type": "function", **({"function": tool} if shape == "chat" else tool)} for tool in TOOLS]

    def recall(self, context: Sequence[Any], tool: str, arguments: Any) -> str:
        """The result of a call to a memory tool. `context` is the `result.messages` that the agent read."""
        return self._archive([as_dict(item) for item in context]).answer(tool, arguments)

    def _compress(
        self, conversation: Conversation, summarizer: Summarizer, input_tokens: int | None
    ) -> Result:
        """Compress a live request, going on from the cached compaction of its longest known prefix."""
        fits = conversation.tokens <= self.context_budget and not input_tokens
        if fits and not self._acts_on_arrival and not _awaits_summary(conversation.items):
            return conversation.result(CachedCompaction())
        prefixes = prefix_hashes(conversation.items, summarizer.sample)
        before = self._cache.find(prefixes)
        budget = int(self.context_budget * conversation.calibration(before, input_tokens))
        result, cached = self._step(conversation, before, summarizer, budget)
        if cached is not before and not summarizer.cancelled.is_set():
            self._remember(result, prefixes, before.length, summarizer.sample)
        return result

    def _remember(self, result: Result, prefixes: Sequence[Prefix], known: int, sample: str) -> None:
        """Cache a result for a caller who resends the whole history, and for one who goes on from it."""
        cached, items = result.cached, [as_dict(item) for item in result.messages]
        context = read_context(items, user_results=self.settings.user_results)
        # A last message such as a clock may be gone from the next request, so it is left out of the key.
        loose = len(context) - lasting_length(context)
        loose = max(0, min(loose, cached.length - cached.kept_from - 1, cached.length - known))
        length, sent = cached.length - loose, len(items) - loose
        self._cache.keep(
            prefixes[length - 1].lasting, replace(cached, length=length, edits=cached.edits[:sent])
        )
        if cached.edits != tuple(map(Edit, range(cached.length))):
            failure = cached.failure and cached.failure._replace(length=len(items))
            as_sent = CachedCompaction(sent, tuple(map(Edit, range(sent))), cached.state, 0, failure)
            self._cache.keep(prefix_hashes(items[:sent], sample)[-1].lasting, as_sent)

    def _step(
        self,
        conversation: Conversation,
        cached: CachedCompaction,
        summarizer: Summarizer,
        budget: int,
        tail: int | None = None,
    ) -> tuple[Result, CachedCompaction]:
        """Process one request, live or recorded. `tail` forces a compaction that keeps so many messages."""
        compactor, length = self._compactor(conversation, summarizer, budget), len(conversation.items)
        before, cached = cached, self._on_arrival(conversation, cached, compactor)
        result = conversation.result(cached, summarizer, is_new=cached is not before)
        must_compact = tail is not None or result.tokens_after > budget
        if not must_compact and not (cached.failure and cached.failure.is_due(length)):
            return result, cached

        context, started = self._context(conversation, cached), time.monotonic()
        state = cached.state or read_state(context, self.settings)
        try:
            done = compactor.run(context, state, None if tail is None else len(context) - tail)
        except NoRoomError as error:
            over = replace(result, status="over_budget", ok=False, reason=str(error))
            return over if must_compact else result, cached
        failure = None
        if done.state.unsummarized:
            # A summarizer that hangs is left alone for longer, so that it does not hold up every request.
            retry_at = time.monotonic() + PAUSE_SECONDS + 4 * (time.monotonic() - started)
            times = cached.failure.times + 1 if cached.failure else 1
            failure = Failure(summarizer.failure, times, length, retry_at)
        if failure and not must_compact:
            cached = replace(cached, length=length, edits=conversation.edits(cached), failure=failure)
            return conversation.result(cached, summarizer), cached
        edits = tuple(message.edit for message in done.context)
        cached = CachedCompaction(length, edits, done.state, length - done.tail, failure)
        result = conversation.result(cached, summarizer, is_new=True)
        if result.tokens_after > budget:
            result = replace(result, status="over_budget", ok=False, reason="what must stay is too long")
        unsourced = _unsourced(done.state.summary, state, context)
        return replace(result, compacted=True, unsourced=unsourced), cached

    def _on_arrival(
        self, conversation: Conversation, cached: CachedCompaction, compactor: Compactor
    ) -> CachedCompaction:
        if not self._acts_on_arrival or cached.length == len(conversation.items):
            return cached
        arrived = compactor.on_arrival(self._context(conversation, cached), len(cached.edits))
        edits = tuple(message.edit for message in arrived)
        is_same = edits == conversation.edits(cached) and not compactor.summarizer.failure
        return cached if is_same else replace(cached, length=len(conversation.items), edits=edits)

    def _compactor(self, conversation: Conversation, summarizer: Summarizer, budget: int) -> Compactor:
        archive = self._archive(conversation.items) if self._needs_archive else None
        budget -= conversation.fixed
        return Compactor(self.playbook, self.settings, budget, self._strategies, summarizer, archive)

    def _context(self, conversation: Conversation, cached: CachedCompaction) -> list[ContextMessage]:
        return read_context(conversation.items, conversation.edits(cached), self.settings.user_results)

    def _summarizer(self, conversation: Conversation, sample: str) -> Summarizer:
        # A journal marks a command, which should stop at a wrong key. An agent in production must go on.
        is_command = self.model is not None and self.model.has_journal
        return Summarizer(self.model, sample, conversation.items, stops_on_setup_error=is_command)

    def _archive(self, items: Sequence[Message]) -> Archive:
        return Archive(self.settings.archive, items, min(2000, self.context_budget // 8))


def _awaits_summary(items: Sequence[Message]) -> bool:
    """Whether a context holds a note that was written while the summarizer failed."""
    return any(item.get("role") == "user" and UNSUMMARIZED in text_of(item) for item in items)


def _unsourced(summary: str, before: State, context: Sequence[ContextMessage]) -> tuple[str, ...]:
    source = "\n".join([before.summary, *before.unsummarized, *(content_of(m.item)[0] for m in context)])
    found = (value for _, value in exact_values(summary) if not value.startswith("REDACTED_"))
    return tuple(dict.fromkeys(value for value in found if value not in source))
