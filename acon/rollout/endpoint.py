"""OpenAI Chat Completions over HTTP, as both the gateway and `acon serve` speak it."""

import asyncio
import json
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, TypeVar

from aiohttp import web

from acon.errors import AconError
from acon.files import validate
from acon.models.reply import Reply, Request
from acon.parallel import in_background
from acon.rollout.requests import MODEL_PARAMS, ChatRequest

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

EVENT_STREAM = "text/event-stream"


class Refusal(Exception):
    """An answer in the shape of OpenAI's errors."""

    def __init__(self, status: int, message: str, code: str | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.headers = {"Retry-After": f"{retry_after:.0f}"} if retry_after else {}
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.body = {"error": {"message": message, "type": kind, "param": None, "code": code}}


class Endpoint:
    """A server on a thread of its own. `routes` maps `METHOD /path` to a handler, with or without `/v1`."""

    def __init__(
        self, routes: Mapping[str, Handler], host: str, port: int, max_bytes: int, drain_seconds: float
    ) -> None:
        self._routes = routes
        app = web.Application(client_max_size=max_bytes)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=drain_seconds)
        try:
            self._wait_for(self._start(host, port))
        except OSError as error:
            self.close()
            raise AconError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another.") from None
        self.port: int = self._runner.addresses[0][1]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.port}/v1"

    def close(self) -> None:
        """Requests in flight get `drain_seconds` to finish."""
        self._wait_for(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self, host: str, port: int) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, host, port, backlog=1024).start()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        try:
            handler = self._routes.get(f"{request.method} {request.path.removeprefix('/v1')}")
            if handler is None:
                raise Refusal(404, f"acon has no {request.path}. Set the client to use Chat Completions.")
            return await handler(request)
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(in_background(work))


def key_of(request: web.Request) -> str:
    return request.headers.get("Authorization", "").partition(" ")[2].strip()


async def read_body(request: web.Request) -> dict[str, Any]:
    try:
        body = json.loads(await request.read())
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The request is larger than {request.client_max_size:,} bytes.") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The request is not valid JSON: {error}.") from None
    try:
        validate(ChatRequest, body, "The request")
    except AconError as error:
        raise Refusal(400, str(error)) from None
    return dict(body)


def model_request(body: dict[str, Any]) -> Request:
    if body.get("n") not in (None, 1) or body.get("functions"):
        raise Refusal(400, "acon gives one choice per request, and takes `tools` in place of `functions`.")
    return {name: value for name, value in body.items() if name in MODEL_PARAMS}


def respond(reply: Reply, body: dict[str, Any]) -> web.Response:
    """A whole reply, as events if the request asked for a stream."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body.get("model", "")}
    usage = {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "total_tokens": reply.tokens,
    }
    if not body.get("stream"):
        choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish}
        return web.json_response({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    delta = dict(reply.message)
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]},
    ]
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    text = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return web.Response(text=text, content_type=EVENT_STREAM)
