"""Forwarding a call from the proxy to the agent's model."""

import os
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web

from acon.errors import AconError
from acon.models.model import Model
from acon.models.reply import ContextOverflowError, ModelError, ModelSetupError
from acon.models.settings import ModelSettings
from acon.server.app import EVENT_STREAM, MODEL_PARAMS, ApiError, ModelCall, in_thread
from acon.server.known_keys import without_keys
from acon.trajectory.messages import Message

OnReply = Callable[[Message], Awaitable[None]] | None
"""Given the assistant's message if it came whole, before the client can send its next request."""

OPENAI_URL = "https://api.openai.com/v1"
PASSED_HEADERS = ("content-type", "retry-after", "x-ratelimit-", "x-request-id", "x-should-retry")


class Upstream:
    """Relays calls to an OpenAI-compatible endpoint byte for byte, and sends others through `Model`."""

    def __init__(self, settings: ModelSettings) -> None:
        provider, _, self.name = settings.model.partition("/")
        self.name = self.name or provider
        self._settings = settings
        self._relays = provider == "openai" and set(settings.params) <= MODEL_PARAMS
        # Clients retry by themselves, and two layers of retries would multiply.
        self._model = Model(settings.model_copy(update={"attempts": 1}))
        self._client: aiohttp.ClientSession | None = None
        self._proxy_id = uuid.uuid4().hex
        base = settings.api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        self._url = (base or OPENAI_URL).rstrip("/")
        variable = settings.api_key_env or "OPENAI_API_KEY"
        self.key = os.environ.get(variable, "").strip()
        if self._relays and not self.key and (settings.api_key_env or not base):
            raise AconError(f"Set {variable} to the key for {settings.model}.")

    def refuse_own(self, request: web.Request) -> None:
        """Refuse a request that this proxy sent, which would otherwise go round for ever."""
        if request.headers.get("X-Acon-Proxy") == self._proxy_id:
            raise ApiError(400, "acon serve is pointed at itself. Unset OPENAI_BASE_URL where it runs.")

    async def forward(
        self, call: ModelCall, headers: dict[str, str], on_reply: OnReply
    ) -> web.StreamResponse:
        """Send a call to the model, and its answer back to the client with `headers` added."""
        call = call._replace(body={**call.body, "model": self.name})
        if not self._relays or call.protocol.provider != self._settings.provider:
            return await self._complete(call, headers, on_reply)
        try:
            async with self._post(call) as answer:
                passed = {k: v for k, v in answer.headers.items() if k.lower().startswith(PASSED_HEADERS)}
                if answer.ok and answer.content_type == EVENT_STREAM:
                    return await self._stream(call, answer, passed | headers, on_reply)
                data = await answer.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from None
        if on_reply and answer.ok and (message := call.protocol.read_reply(data)):
            await on_reply(message)
        return web.Response(status=answer.status, body=self._safe(data, answer), headers=passed | headers)

    async def close(self) -> None:
        """Close the connections to the provider."""
        if self._client:
            await self._client.close()

    def _post(self, call: ModelCall) -> Any:
        wait = self._settings.timeout
        self._client = self._client or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=wait, sock_read=wait),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {self.key or 'none'}", "X-Acon-Proxy": self._proxy_id},
            trust_env=True,
        )
        sent = {**self._settings.params, **call.body}
        return self._client.post(self._url + call.protocol.path, json=sent, allow_redirects=False)

    async def _stream(
        self, call: ModelCall, answer: aiohttp.ClientResponse, headers: dict[str, str], on_reply: OnReply
    ) -> web.StreamResponse:
        protocol, response, received = call.protocol, web.StreamResponse(headers=headers), bytearray()
        try:
            await response.prepare(call.http)
            async for data in answer.content.iter_any():
                if on_reply:
                    received += data
                    is_last = protocol.last_event in received[-len(data) - len(protocol.last_event) :]
                    if is_last and (message := protocol.read_reply(bytes(received))):
                        await on_reply(message)
                        on_reply = None
                await response.write(self._safe(data, answer))
            if on_reply and (message := protocol.read_reply(bytes(received))):
                await on_reply(message)
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
            # The status has gone out, so only an event can tell the client that the reply is not whole.
            event = protocol.write_event(self._unreachable(error).body(protocol))
            with suppress(ConnectionError):
                await response.write(f"\n\n{event}".encode())
        return response

    async def _complete(self, call: ModelCall, headers: dict[str, str], on_reply: OnReply) -> web.Response:
        try:
            reply = await in_thread(lambda: self._model.complete(**call.model_request()))
        except (ModelError, ModelSetupError) as error:
            code = "context_length_exceeded" if isinstance(error, ContextOverflowError) else None
            raise ApiError(error.status, str(error), code, error.retry_after) from None
        if on_reply:
            await on_reply(reply.message)
        return call.respond(reply, headers)

    def _safe(self, data: bytes, answer: aiohttp.ClientResponse) -> bytes:
        """Remove the key from an error. Providers quote one that they reject, even under status 200."""
        return data if answer.ok and b'"error"' not in data else without_keys(data, [self.key])

    def _unreachable(self, error: Exception) -> ApiError:
        if isinstance(error, TimeoutError):
            return ApiError(504, f"{self._settings.model} sent nothing for {self._settings.timeout:g} s.")
        return ApiError(502, f"The connection to {self._settings.model} failed: {type(error).__name__}.")
