"""The server as the gateway, which the agents that acon runs call on loopback."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from acon.models.reply import Backend
from acon.server.app import ApiError, ModelCall, Server, in_thread

MAX_REQUEST_BYTES = 64_000_000


class Gateway(Server):
    """Gives each run its own API key, and hands each call to the run whose key it carries."""

    def __init__(self) -> None:
        self._runs: dict[str, Backend] = {}
        super().__init__("127.0.0.1", 0, MAX_REQUEST_BYTES, drain_seconds=0.01)

    @contextmanager
    def opened(self, complete: Backend) -> Iterator[str]:
        """Make a key whose calls `complete` answers until the block ends."""
        # With this prefix it is redacted as any other key is, should the agent print it.
        key = f"sk-acon-{secrets.token_hex(16)}"
        self._runs[key] = complete
        try:
            yield key
        finally:
            del self._runs[key]

    @contextmanager
    def admit(self, request: web.Request, key: str) -> Iterator[None]:
        self._run_of(key)
        yield

    async def answer(self, call: ModelCall) -> web.Response:
        complete = self._run_of(call.key)
        return call.respond(await in_thread(lambda: complete(call.model_request())))

    def _run_of(self, key: str) -> Backend:
        if complete := self._runs.get(key):
            return complete
        raise ApiError(401, "That is not the key of a current run. Send the one in OPENAI_API_KEY.")
