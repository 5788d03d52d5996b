"""`acon serve`: a proxy that compresses each request on its way to the agent's model."""

import hmac
import ipaddress
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web

from acon.compress.compressor import Compressor
from acon.compress.result import Result
from acon.errors import AconError
from acon.models.model import Model
from acon.models.reply import ModelSetupError
from acon.rollout.endpoint import Endpoint, Refusal, in_thread, key_of, read_body
from acon.rollout.recorder import check_strategy
from acon.ship.recording import Recording
from acon.ship.upstream import Upstream
from acon.trajectory.messages import Message
from acon.workspace.folder import Folder

KEY_VARIABLE = "ACON_SERVE_KEY"
MAX_BYTES_IN_FLIGHT = 256_000_000
MIN_REQUEST_WEIGHT = 500_000
"""What even a small request counts for, which also bounds how many are in flight."""
DRAIN_SECONDS = 30


class Served(NamedTuple):
    version: str
    compressor: Compressor


class Proxy(Endpoint):
    def __init__(
        self,
        workspace: Folder,
        *,
        host: str,
        port: int,
        key: str | None,
        max_bytes: int,
        record: Path | None,
        tell: Callable[[str], None],
    ) -> None:
        if not key and not is_loopback(host):
            raise AconError(
                f"Anyone who can reach {host} could spend your provider's key. Set {KEY_VARIABLE} to a long "
                "random value, which clients then send as their API key."
            )
        check_strategy(workspace.config.compress)
        self._workspace = workspace
        self._key = key
        self._tell = tell
        self._in_flight = 0
        self._complaint = ""
        self._upstream = Upstream(workspace.config.model_for("agent"))
        self._recording = Recording(record, [key or "", self._upstream.key]) if record else None
        # There is no journal: it would grow for ever, and give equal requests equal answers.
        self._summarizer = Model(workspace.config.model_for("compressor"))
        self._served = self._load(workspace.versions.current_name())
        routes = {
            "POST /chat/completions": self._complete,
            "GET /models": self._models,
            "GET /health": self._health,
        }
        super().__init__(routes, host, port, max_bytes, DRAIN_SECONDS)

    def current(self) -> Served:
        """Requests in flight keep the version that they started with."""
        try:
            if (name := self._workspace.versions.current_name()) != self._served.version:
                self._served = self._load(name)
                self._tell(f"Now serving {name}.")
        except AconError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                self._tell(f"Still serving {self._served.version}: {error}")
        return self._served

    def close(self) -> None:
        """Requests in flight need the upstream's connections until they finish."""
        self._wait_for(self._runner.cleanup())
        self._wait_for(self._upstream.close())
        super().close()

    def _load(self, name: str) -> Served:
        config, playbook = self._workspace.config, self._workspace.versions.get(name).playbook
        return Served(name, Compressor(playbook, self._summarizer, config.context_budget, config.compress))

    async def _health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "version": self.current().version})

    async def _models(self, request: web.Request) -> web.Response:
        self._authorize(request)
        model = {"id": self._upstream.name, "object": "model", "created": 0, "owned_by": "acon"}
        return web.json_response({"object": "list", "data": [model]})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        self._authorize(request)
        self._upstream.refuse_own(request)
        with self._room_for(request):
            body = await read_body(request)
            version, compressor = self.current()
            result = await in_thread(partial(self._compress, compressor, body))
            headers = {"X-Acon-Version": version, "X-Acon-Status": result.status}
            keep = partial(self._record, self._recording, request, body, result) if self._recording else None
            return await self._upstream.forward(request, {**body, "messages": result.messages}, headers, keep)

    async def _record(
        self,
        recording: Recording,
        request: web.Request,
        body: dict[str, Any],
        result: Result,
        answer: Message,
    ) -> None:
        try:
            await in_thread(partial(recording.add, body, result, answer, request.headers.get("X-Acon-Task")))
        except (OSError, AconError) as error:
            self._tell(f"A conversation was not recorded: {error}")

    def _compress(self, compressor: Compressor, body: dict[str, Any]) -> Result:
        try:
            result = compressor.compress(body["messages"], body.get("tools"))
        except ModelSetupError as error:
            raise Refusal(error.status, str(error)) from None
        if not result.ok:
            self._tell(f"A request went on as `{result.status}`: {result.reason}")
        return result

    def _authorize(self, request: web.Request) -> None:
        if self._key:
            if not hmac.compare_digest(key_of(request).encode(errors="replace"), self._key.encode()):
                raise Refusal(401, f"Send the value of {KEY_VARIABLE} as the API key.", "invalid_api_key")
        # Any web page can make a browser on this machine send requests to loopback.
        elif "Origin" in request.headers or not is_loopback(request.url.host or ""):
            raise Refusal(
                403, f"Requests from web pages or under other host names need a key: set {KEY_VARIABLE}."
            )

    @contextmanager
    def _room_for(self, request: web.Request) -> Iterator[None]:
        limit = request.client_max_size
        weight = max(min(request.content_length or limit, limit), MIN_REQUEST_WEIGHT)
        if self._in_flight and self._in_flight + weight > MAX_BYTES_IN_FLIGHT:
            raise Refusal(429, "acon serve has too many requests in flight. Try again shortly.")
        self._in_flight += weight
        try:
            yield
        finally:
            self._in_flight -= weight


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
