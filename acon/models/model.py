"""The one way to call a model."""

import math
import random
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from acon.files import digest
from acon.models.masking import FindCredentials, mask, unmask
from acon.models.meter import Meter
from acon.models.reply import (
    Backend,
    Expected,
    ModelSetupError,
    Reply,
    Request,
    TransientError,
    UnreachableError,
    reply_limit,
)
from acon.models.settings import ModelSettings
from acon.parallel import in_background
from acon.trajectory.messages import Message, render
from acon.trajectory.tokens import count_message, count_request

if TYPE_CHECKING:
    from acon.models.journal import Journal

USUAL_REPLY_TOKENS = 1024
FRAMING_TOKENS = 20
"""What a provider may add round the messages of a request."""
MAX_WAIT_SECONDS = 60


class Model:
    """One model, with retries, a journal of replies and spending limits."""

    def __init__(
        self,
        settings: ModelSettings,
        *,
        journal: "Journal | None" = None,
        meter: Meter | None = None,
        slots: AbstractContextManager[Any] | None = None,
        backend: Backend | None = None,
        find_credentials: FindCredentials | None = None,
    ) -> None:
        """Models that share a `meter` share its limits; those that share `slots`, their concurrency."""
        self.settings = settings
        self.meter = meter or Meter()
        self._journal = journal
        self._slots = slots or nullcontext()
        self._backend = backend
        self._find_credentials = find_credentials
        self._has_answered = False

    def complete(
        self, messages: Sequence[Message], *, sample: str = "", expect: Expected | None = None, **params: Any
    ) -> Reply:
        """Call the model. Equal calls with an equal `sample` are paid for once; another is a fresh draw."""
        params["expect"] = expect if self.settings.is_local else None
        given = {name: value for name, value in params.items() if value is not None}
        request = {**self.settings.params, **given, "messages": list(messages)}
        if self._journal is None:
            return self._call(request)
        key = digest([self.settings.model, self.settings.api_base, self._source, request, sample])
        with self._journal.turn(key):
            if reply := self._journal.get(key):
                self.meter.count_reuse()
                return unmask(reply, request)
            # A seed from the key makes a local draw repeatable while samples still differ.
            reply = self._call({"seed": int(key[:7], 16), **request} if self.settings.is_local else request)
            find = self._find_credentials
            # An empty reply is a provider's hiccup, so the next command should ask again.
            if render(reply.message).strip() or reply.finish != "stop":
                self._journal.put(key, mask(reply, request, find) if find else reply)
            return reply

    @property
    def has_journal(self) -> bool:
        """Whether it serves a command, and not an agent in production."""
        return self._journal is not None

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        if self._prices is None:
            return None
        return (prompt_tokens * self._prices[0] + completion_tokens * self._prices[1]) / 1e6

    @cached_property
    def _prices(self) -> tuple[float, float] | None:
        if self.settings.input_price is not None and self.settings.output_price is not None:
            return self.settings.input_price, self.settings.output_price
        if self.settings.is_local:
            return 0, 0
        if self._backend:
            return None
        from acon.models.prices import listed_prices

        return listed_prices(self.settings.model)

    @cached_property
    def _source(self) -> object:
        """What else decides who answers: a local model's weights, or an endpoint from the environment."""
        if self.settings.is_local:
            from acon.models.local import engine

            return engine.fingerprint(self.settings.model)
        if self._backend or self.settings.api_base:
            return None
        return self.settings.endpoint_variables() or None

    def _call(self, request: Request) -> Reply:
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(self.settings.attempts),
            wait=_back_off,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request)
        except UnreachableError as error:
            # An endpoint that has never answered is a wrong address. In production, it is an outage.
            if self._has_answered or not self.has_journal:
                raise
            raise ModelSetupError(f"{error}\nCheck api_base, and that the server is running.") from None

    def _attempt(self, request: Request) -> Reply:
        prompt_tokens = count_request(request["messages"], request.get("tools"))
        # The count is an estimate, so the hold leaves room for a tokenizer that counts more.
        most_read, most_written = (
            math.ceil(prompt_tokens * 1.4) + FRAMING_TOKENS,
            reply_limit(request) or USUAL_REPLY_TOKENS,
        )
        most_cost = self._most_cost(most_read, most_written)
        with self._slots, self.meter.reserve(most_read + most_written, most_cost):
            reply = self._send(request)
            self._has_answered = True
            reported = reply.completion_tokens
            if not reply.tokens:
                reply = replace(
                    reply, prompt_tokens=prompt_tokens, completion_tokens=count_message(reply.message)
                )
            reply = replace(reply, cost=self.price(reply.prompt_tokens, reply.completion_tokens))
            self.meter.charge(reply)
        # A reply that used its whole allowance would stop there again; one that broke off early need not.
        if reply.finish == "length" and reported < most_written and not self.settings.is_local:
            raise TransientError(f"{self.settings.model} broke off in the middle of its reply")
        return reply

    def _most_cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        if self.meter.limits.cost == math.inf:
            return 0
        if (cost := self.price(prompt_tokens, completion_tokens)) is None:
            raise ModelSetupError(
                f"The price of {self.settings.model} is unknown, so a cost limit cannot be kept. "
                "Set input_price and output_price in acon.toml, or limit tokens instead."
            )
        return cost

    def _send(self, request: Request) -> Reply:
        if self._backend:
            return _within_deadline(self._backend, request, self.settings)
        if self.settings.is_local:
            from acon.models.local import engine, json_tool_calls

            return json_tool_calls.send(partial(engine.send, self.settings), request)
        from acon.models import hosted

        return _within_deadline(partial(hosted.send, self.settings), request, self.settings)


def _within_deadline(backend: Backend, request: Request, settings: ModelSettings) -> Reply:
    """A socket timeout does not end a reply that trickles in, nor a function that hangs."""
    try:
        return in_background(partial(backend, request)).result(settings.timeout)
    except TimeoutError:
        raise TransientError(f"{settings.model} gave no answer in {settings.timeout:g} s", 504) from None


def _back_off(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, TransientError) else 0
    pause: float = 0.1 * 3 ** (state.attempt_number - 1) * random.uniform(0.7, 1.3)
    return min(max(asked, pause), MAX_WAIT_SECONDS)
