"""The model behind `acon serve`."""

import json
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
from acon.rollout.endpoint import EVENT_STREAM, Refusal, in_thread, model_request, respond
from acon.rollout.requests import MODEL_PARAMS
from acon.ship.recording import message_in, without_keys
from acon.trajectory.messages import Message

Keep = Callable[[Message], Awaitable[None]]
"""Given the assistant's message if it came whole, before the client can send its next request."""

OPENAI_URL = "https://api.openai.com/v1"
PASSED_HEADERS = ("content-type", "retry-after", "x-ratelimit-", "x-request-id", "x-should-retry")


class Upstream:
    """An OpenAI-compatible endpoint is relayed byte for byte. Other models go through `Model`."""

    def __init__(self, settings: ModelSettings) -> None:
        provider, _, self.name = settings.model.partition("/")
        self.name = self.name or provider
        self._settings = settings
        self._relays = provider == "openai" and set(settings.params) <= MODEL_PARAMS
        # Clients retry by themselves, and two layers of retries would multiply.
        self._model = Model(settings.model_copy(update={"attempts": 1}))
        self._client: aiohttp.ClientSession | None = None
        self._mark = uuid.uuid4().hex
        base = settings.api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        self._url = f"{(base or OPENAI_URL).rstrip('/')}/chat/completions"
        variable = settings.api_key_env or "OPENAI_API_KEY"
        self.key = os.environ.get(variable, "").strip()
        if self._relays and not self.key and (settings.api_key_env or not base):
            raise AconError(f"Set {variable} to the key for {settings.model}.")

    def refuse_own(self, request: web.Request) -> None:
        if request.headers.get("X-Acon-Proxy") == self._mark:
            raise Refusal(400, "acon serve is pointed at itself. Unset OPENAI_BASE_URL where it runs.")

    async def forward(
        self, request: web.Request, body: dict[str, Any], headers: dict[str, str], keep: Keep | None
    ) -> web.StreamResponse:
        if not self._relays:
            return await self._ask(body, headers, keep)
        try:
            async with self._post(body) as answer:
                passed = {k: v for k, v in answer.headers.items() if k.lower().startswith(PASSED_HEADERS)}
                if answer.ok and answer.content_type == EVENT_STREAM:
                    return await self._stream(request, answer, passed | headers, keep)
                data = await answer.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from None
        if keep and answer.ok and (message := message_in(data)):
            await keep(message)
        return web.Response(status=answer.status, body=self._safe(data, answer), headers=passed | headers)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _post(self, body: dict[str, Any]) -> Any:
        wait = self._settings.timeout
        self._client = self._client or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=wait, sock_read=wait),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {self.key or 'none'}", "X-Acon-Proxy": self._mark},
            trust_env=True,
        )
        sent = {**self._settings.params, **body, "model": self.name}
        return self._client.post(self._url, json=sent, allow_redirects=False)

    async def _stream(
        self, request: web.Request, answer: aiohttp.ClientResponse, headers: dict[str, str], keep: Keep | None
    ) -> web.StreamResponse:
        response, kept = web.StreamResponse(headers=headers), bytearray()
        try:
            await response.prepare(request)
            async for data in answer.content.iter_any():
                if keep:
                    kept += data
                    if b"[DONE]" in kept[-16:] and (message := message_in(bytes(kept))):
                        await keep(message)
                        keep = None
                await response.write(self._safe(data, answer))
            if keep and (message := message_in(bytes(kept))):
                await keep(message)
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
            # The status has gone out, so only an event can tell the client that the reply is not whole.
            with suppress(ConnectionError):
                await response.write(f"\n\ndata: {json.dumps(self._unreachable(error).body)}\n\n".encode())
        return response

    async def _ask(
        self, body: dict[str, Any], headers: dict[str, str], keep: Keep | None
    ) -> web.StreamResponse:
        try:
            reply = await in_thread(lambda: self._model.complete(**model_request(body)))
        except (ModelError, ModelSetupError) as error:
            code = "context_length_exceeded" if isinstance(error, ContextOverflowError) else None
            raise Refusal(error.status, str(error), code, getattr(error, "retry_after", 0)) from None
        if keep:
            await keep(reply.message)
        response = respond(reply, {**body, "model": self.name})
        response.headers.update(headers)
        return response

    def _safe(self, data: bytes, answer: aiohttp.ClientResponse) -> bytes:
        """Providers quote the key that they reject, and some do so under status 200."""
        return data if answer.ok and b'"error"' not in data else without_keys(data, [self.key])

    def _unreachable(self, error: Exception) -> Refusal:
        if isinstance(error, TimeoutError):
            return Refusal(504, f"{self._settings.model} sent nothing for {self._settings.timeout:g} s.")
        return Refusal(502, f"The connection to {self._settings.model} failed: {type(error).__name__}.")
