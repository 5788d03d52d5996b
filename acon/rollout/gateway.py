"""The loopback endpoint that agents in other processes call. Each run has its own key."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web

from acon.models.reply import Reply, Request
from acon.rollout.agents import RunEnded
from acon.rollout.endpoint import Endpoint, Refusal, in_thread, key_of, model_request, read_body, respond

Complete = Callable[[Request], Reply]

MAX_REQUEST_BYTES = 64_000_000


class Gateway(Endpoint):
    def __init__(self) -> None:
        self._runs: dict[str, Complete] = {}
        super().__init__({"POST /chat/completions": self._complete}, "127.0.0.1", 0, MAX_REQUEST_BYTES, 0.01)

    @contextmanager
    def opened(self, complete: Complete) -> Iterator[str]:
        """A key that leads to `complete` until the block ends."""
        key = f"acon-{secrets.token_hex(16)}"
        self._runs[key] = complete
        try:
            yield key
        finally:
            del self._runs[key]

    async def _complete(self, request: web.Request) -> web.Response:
        if (complete := self._runs.get(key_of(request))) is None:
            raise Refusal(401, "That is not the key of a current run. Send the one in OPENAI_API_KEY.")
        body = await read_body(request)
        try:
            return respond(await in_thread(lambda: complete(model_request(body))), body)
        except RunEnded as ended:
            # Clients do not retry this status.
            raise Refusal(400, f"acon ended this run: {ended}") from None
