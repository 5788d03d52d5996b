"""The HTTP app: it reads a model call in any protocol, has it answered, and writes the reply or error."""

import asyncio
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

from aiohttp import web

from acon.errors import AconError
from acon.files import validate
from acon.models.reply import Reply, Request
from acon.parallel import in_background
from acon.trajectory.messages import Message
from acon.trajectory.protocols import PROTOCOLS
from acon.trajectory.protocols.interface import Body, Completion, WireProtocol

T = TypeVar("T")
OnClose = Callable[[], Awaitable[None]]

EVENT_STREAM = "text/event-stream"
# Only these reach the model. LiteLLM would also obey `base_url`, and send the provider's key there.
MODEL_PARAMS = frozenset(
    """frequency_penalty logit_bias max_completion_tokens max_tokens messages parallel_tool_calls prediction
    presence_penalty reasoning_effort response_format seed stop temperature thinking tool_choice tools top_k
    top_p verbosity""".split()  # noqa: SIM905
)


class ApiError(Exception):
    """An error to send to the client, in the protocol of its request."""

    def __init__(self, status: int, message: str, code: str | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {"Retry-After": f"{retry_after:.0f}"} if retry_after else {}

    def body(self, protocol: WireProtocol) -> Body:
        """Write the error in a protocol."""
        return protocol.write_error(self.status, str(self), self.code)


class ModelCall(NamedTuple):
    """One request of an agent to its model."""

    http: web.Request
    protocol: WireProtocol
    key: str
    body: Body
    """In the shape of `protocol`."""

    @property
    def history(self) -> list[Message]:
        """The messages or items, in the shape of `protocol`."""
        return list(self.body[self.protocol.history_field])

    def with_history(self, history: list[Message]) -> "ModelCall":
        """Copy the call with another history."""
        return self._replace(body={**self.body, self.protocol.history_field: history})

    def model_request(self) -> Request:
        """Keep the parts of the request that may be passed to a `Model`."""
        chat = self.protocol.to_chat(self.body)
        if chat.get("n") not in (None, 1) or chat.get("functions"):
            raise ApiError(400, "acon gives one choice per request, and takes `tools`, not `functions`.")
        return {name: value for name, value in chat.items() if name in MODEL_PARAMS}

    def respond(self, reply: Reply, headers: Mapping[str, str] | None = None) -> web.Response:
        """Send a whole reply, as events if the request asked for a stream."""
        completion = Completion(reply.message, reply.finish, reply.prompt_tokens, reply.completion_tokens)
        written = self.protocol.write_reply(completion, self.body)
        if isinstance(written, dict):
            return web.json_response(written, headers=headers)
        text = "".join(map(self.protocol.write_event, written))
        return web.Response(text=text, content_type=EVENT_STREAM, headers=headers)


class Server(ABC):
    """Listens on a thread of its own. A subclass says who may call, and how a call is answered."""

    def __init__(
        self, host: str, port: int, max_bytes: int, drain_seconds: float, on_close: OnClose | None = None
    ) -> None:
        app = web.Application(client_max_size=max_bytes)
        app.router.add_route("*", "/{path:.*}", self._handle)
        if on_close:
            app.on_cleanup.append(lambda _: on_close())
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

    @abstractmethod
    def admit(self, request: web.Request, key: str) -> AbstractContextManager[None]:
        """Let a request in for as long as it lasts, or raise ApiError before its body is read."""

    @abstractmethod
    async def answer(self, call: ModelCall) -> web.StreamResponse:
        """Answer a model call, or raise ApiError."""

    def page(self, path: str, request: web.Request, key: str) -> Body | None:
        """Answer a GET request, or return None if there is no such page."""
        return None

    def close(self) -> None:
        """Stop listening, and give the requests in flight `drain_seconds` to finish."""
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
        path = request.path.removeprefix("/v1")
        protocol = next((one for one in PROTOCOLS if one.path == path), PROTOCOLS[0])
        key = protocol.read_key(request.headers)
        try:
            if request.method == "POST" and path == protocol.path:
                with self.admit(request, key):
                    return await self.answer(
                        ModelCall(request, protocol, key, await _read(request, protocol))
                    )
            if request.method == "GET" and (page := self.page(path, request, key)):
                return web.json_response(page)
            names = " or ".join(one.name for one in PROTOCOLS)
            raise ApiError(404, f"acon has no {request.path}. Set the client to use {names}.")
        except ApiError as error:
            return web.json_response(error.body(protocol), status=error.status, headers=error.headers)


async def in_thread(work: Callable[[], T]) -> T:
    """Run blocking work without holding up other requests."""
    return await asyncio.wrap_future(in_background(work))


async def _read(request: web.Request, protocol: WireProtocol) -> Body:
    try:
        body: Body = json.loads(await request.read())
        validate(protocol.request_schema, body, "The request")
    except web.HTTPRequestEntityTooLarge:
        raise ApiError(413, f"The request is larger than {request.client_max_size:,} bytes.") from None
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"The request is not valid JSON: {error}.") from None
    except AconError as error:
        raise ApiError(400, str(error)) from None
    return body
