"""The compressor that agents call before each request to their model."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from acon.compress.boundaries import Boundary
from acon.compress.cache import CachedCompaction, PrefixCache
from acon.compress.compaction import Compactor, read_state
from acon.compress.conversation import Conversation
from acon.compress.cut import NoRoomError
from acon.compress.functions import ModelFunction, function_model
from acon.compress.items import as_dict
from acon.compress.result import Result
from acon.compress.settings import CompressSettings
from acon.compress.summarizer import Summarizer
from acon.compress.tools.archive import TOOLS, Archive
from acon.errors import AconError
from acon.files import validate
from acon.models.model import Model
from acon.models.reply import ModelError
from acon.models.settings import ModelSettings
from acon.parallel import in_background
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.trajectory.messages import Message, ToolSchema
from acon.trajectory.tokens import content_of
from acon.trajectory.values import exact_values

Tools = Sequence[ToolSchema] | None

PAUSE_SECONDS = 30


class Compressor:
    """One can serve many conversations and threads."""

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
        self._cache = PrefixCache()
        self._function: ModelFunction | None = None

    @classmethod
    def load(
        cls,
        guideline: str | PathLike[str] | None = None,
        model: str | ModelFunction | None = None,
        *,
        context_budget: int,
        api_base: str | None = None,
        timeout: float = 120,
        window: int | None = None,
        **settings: Any,
    ) -> Self:
        """With no `guideline`, the starter playbook. `settings` are those of `[compress]` in acon.toml.

        `timeout` is in seconds for one call to `model`, and `window` is that model's context window.
        """
        summarizer = None
        if model is not None:
            name, attempts = ("the model function", 1) if callable(model) else (model, 2)
            given = {"model": name, "api_base": api_base, "timeout": timeout, "window": window}
            reach = validate(ModelSettings, {**given, "attempts": attempts}, "Compressor.load")
            summarizer = function_model(model, reach) if callable(model) else Model(reach)
        playbook = read_guideline(Path(guideline or STARTER))
        compressor = cls(
            playbook, summarizer, context_budget, validate(CompressSettings, settings, "Compressor.load")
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
        return self._compress(conversation, Summarizer(self.model, sample), input_tokens)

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

        summarizer = Summarizer(self.model, sample)
        if self._function and self.model:
            summarizer.model = function_model(self._function, self.model.settings, schedule)
        conversation = Conversation(messages, tools, system, self._hash)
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
        """Compress a recorded run at the given boundaries, each building on the one before."""
        cached = CachedCompaction()
        for at, kept_from in boundaries:
            conversation = Conversation(messages[:at], tools, None, self._hash)
            compactor = self._compactor(conversation, Summarizer(self.model, sample), self.context_budget)
            result, cached = self._compact(conversation, cached, compactor, at - kept_from)
            yield result

    follow = compress_recorded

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
        shortens = any(strategy.acts_on_arrival for strategy in self.settings.strategies)
        if conversation.tokens <= self.context_budget and not shortens and not input_tokens:
            return conversation.result(CachedCompaction())
        prefixes = conversation.prefix_hashes(summarizer.sample)
        cached = self._cache.find(prefixes)
        budget = int(self.context_budget * conversation.calibration(cached, input_tokens))
        compactor = self._compactor(conversation, summarizer, budget)
        before = cached
        if shortens and cached.length < len(prefixes):
            context = compactor.on_arrival(conversation.context(cached), len(cached.edits))
            edits = tuple(message.edit for message in context)
            if edits != conversation.edits(cached) or summarizer.remarks:
                cached = replace(cached, length=len(prefixes), edits=edits)
        result = conversation.result(cached, summarizer, is_new=cached is not before)
        if result.tokens_after > budget:
            if before.is_stuck(len(prefixes)) and time.monotonic() < before.failed_at + PAUSE_SECONDS:
                reason = f"{cached.failure} (not tried again for {PAUSE_SECONDS} s)"
                result = replace(result, status="failed", ok=False, reason=reason)
            else:
                result, cached = self._compact(conversation, cached, compactor)
        if cached is not before and not summarizer.cancelled.is_set():
            self._cache.keep(prefixes[-1], cached)
            if result.status == "compressed":
                self._remember_output(result, summarizer.sample)
        return result

    def _remember_output(self, result: Result, sample: str) -> None:
        """For the caller who goes on from the result, not from the whole history."""
        output = Conversation(result.messages, None, None, self._hash)
        as_it_is = CachedCompaction(
            len(result.messages), output.edits(CachedCompaction()), result.cached.state
        )
        self._cache.keep(output.prefix_hashes(sample)[-1], as_it_is)

    def _compact(
        self,
        conversation: Conversation,
        cached: CachedCompaction,
        compactor: Compactor,
        tail: int | None = None,
    ) -> tuple[Result, CachedCompaction]:
        context, length = conversation.context(cached), len(conversation.items)
        state = cached.state or read_state(context, self.settings)
        try:
            done = compactor.run(context, state, None if tail is None else len(context) - tail)
        except NoRoomError as error:
            result = conversation.result(cached, compactor.summarizer)
            return replace(result, status="over_budget", ok=False, reason=str(error)), cached
        except ModelError as error:
            cached = replace(
                cached,
                length=length,
                edits=conversation.edits(cached),
                failures=cached.failures + 1,
                failed_at=time.monotonic(),
                failure=f"no summary was made: {error}",
            )
            result = conversation.result(cached, compactor.summarizer)
            return replace(result, status="failed", ok=False, reason=cached.failure), cached
        cached = CachedCompaction(
            length, tuple(message.edit for message in done.context), done.state, length - done.tail
        )
        result = conversation.result(cached, compactor.summarizer, is_new=True)
        if result.tokens_after > compactor.budget + conversation.fixed:
            result = replace(result, status="over_budget", ok=False, reason="what must stay is too long")
        source = "\n".join([state.summary, *(content_of(message.item)[0] for message in context)])
        unsourced = {value: 0 for _, value in exact_values(done.state.summary) if value not in source}
        return replace(result, compacted=True, unsourced=tuple(unsourced)), cached

    def _compactor(self, conversation: Conversation, summarizer: Summarizer, budget: int) -> Compactor:
        archive = self._archive(conversation.items) if self.settings.needs_context_tools else None
        budget -= conversation.fixed
        return Compactor(self.playbook, self.settings, budget, self.settings.strategies, summarizer, archive)

    def _archive(self, items: Sequence[Message]) -> Archive:
        return Archive(self.settings.archive, items, min(2000, self.context_budget // 8))
