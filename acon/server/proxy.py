"""The server as the proxy of `acon serve`, which compresses each request on its way to the agent's model."""

import hmac
import ipaddress
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from acon.compress.compressor import Compressor
from acon.compress.result import Result
from acon.errors import AconError
from acon.models.settings import ModelSettings
from acon.server.app import ApiError, ModelCall, Server, in_thread
from acon.server.recording import Recording
from acon.server.strategies import check_strategy
from acon.server.upstream import Upstream
from acon.trajectory.messages import Message
from acon.trajectory.protocols.interface import Body

KEY_VARIABLE = "ACON_SERVE_KEY"
MAX_BYTES_IN_FLIGHT = 256_000_000
MIN_REQUEST_WEIGHT = 500_000
"""What even a small request counts for, which also bounds how many are in flight."""
DRAIN_SECONDS = 30


class Served(NamedTuple):
    """A version's name, and the compressor that follows it."""

    version: str
    compressor: Compressor


class Proxy(Server):
    """Compresses with the current version, forwards to `model`, and may record the conversation.

    `current_version` names the version to serve, and `compressor_for` loads it. Clients must send `key` if
    there is one. `tell` is given lines for the operator. Conversations are stored in the folder `record`,
    without `provider_keys` or other credentials.
    """

    def __init__(
        self,
        model: ModelSettings,
        current_version: Callable[[], str],
        compressor_for: Callable[[str], Compressor],
        *,
        host: str,
        port: int,
        key: str | None,
        max_bytes: int,
        record: Path | None,
        tell: Callable[[str], None],
        provider_keys: Sequence[str] = (),
    ) -> None:
        if not key and not _is_loopback(host):
            raise AconError(
                f"Anyone who can reach {host} could spend your provider's key. Set {KEY_VARIABLE} to a long "
                "random value, which clients then send as their API key."
            )
        self._current_version, self._compressor_for = current_version, compressor_for
        self._key, self._tell = key, tell
        self._bytes_in_flight = 0
        self._last_load_error = ""
        self._served = self._load(current_version())
        self._upstream = Upstream(model)
        keys = [key or "", self._upstream.key, *provider_keys]
        self._recording = Recording(record, keys) if record else None
        super().__init__(host, port, max_bytes, DRAIN_SECONDS, on_close=self._upstream.close)

    def current(self) -> Served:
        """Return what to serve now. If a newly promoted version cannot be loaded, the old one stays."""
        try:
            if (name := self._current_version()) != self._served.version:
                self._served = self._load(name)
                self._tell(f"Now serving {name}.")
        except AconError as error:
            if str(error) != self._last_load_error:
                self._last_load_error = str(error)
                self._tell(f"Still serving {self._served.version}: {error}")
        return self._served

    @contextmanager
    def admit(self, request: web.Request, key: str) -> Iterator[None]:
        self._authorize(request, key)
        self._upstream.refuse_own(request)
        limit = request.client_max_size
        weight = max(min(request.content_length or limit, limit), MIN_REQUEST_WEIGHT)
        if self._bytes_in_flight and self._bytes_in_flight + weight > MAX_BYTES_IN_FLIGHT:
            raise ApiError(429, "acon serve has too many requests in flight. Try again shortly.")
        self._bytes_in_flight += weight
        try:
            yield
        finally:
            self._bytes_in_flight -= weight

    async def answer(self, call: ModelCall) -> web.StreamResponse:
        version, compressor = self.current()
        result = await in_thread(partial(self._compress, compressor, call))
        headers = {"X-Acon-Version": version, "X-Acon-Status": result.status}
        on_reply = partial(self._record, self._recording, call, result) if self._recording else None
        return await self._upstream.forward(call.with_history(result.messages), headers, on_reply)

    def page(self, path: str, request: web.Request, key: str) -> Body | None:
        if path == "/models":
            self._authorize(request, key)
            model = {"id": self._upstream.name, "object": "model", "created": 0, "owned_by": "acon"}
            return {"object": "list", "data": [model]}
        return {"status": "ok", "version": self.current().version} if path == "/health" else None

    def _load(self, version: str) -> Served:
        compressor = self._compressor_for(version)
        check_strategy(compressor.settings)
        return Served(version, compressor)

    def _compress(self, compressor: Compressor, call: ModelCall) -> Result:
        system = call.body.get(field) if (field := call.protocol.system_field) else None
        result = compressor.compress(call.history, call.body.get("tools"), system=system)
        if not result.ok:
            self._tell(f"A request went on as `{result.status}`: {result.reason}")
        return result

    async def _record(self, recording: Recording, call: ModelCall, result: Result, reply: Message) -> None:
        try:
            await in_thread(partial(recording.add, call, result, reply))
        except (OSError, AconError) as error:
            self._tell(f"A conversation was not recorded: {error}")

    def _authorize(self, request: web.Request, key: str) -> None:
        if self._key:
            if not hmac.compare_digest(key.encode(errors="replace"), self._key.encode()):
                raise ApiError(401, f"Send the value of {KEY_VARIABLE} as the API key.", "invalid_api_key")
        # Any web page can make a browser on this machine send requests to loopback.
        elif "Origin" in request.headers or not _is_loopback(request.url.host or ""):
            raise ApiError(403, f"Requests from web pages or other host names need a key: {KEY_VARIABLE}.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
