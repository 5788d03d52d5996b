"""What the server needs to know about a wire protocol."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from acon.trajectory.messages import Message

Body = dict[str, Any]
"""The JSON of a request, a response or an event."""


class Completion(NamedTuple):
    """A model's whole reply, in the OpenAI chat shape."""

    message: Message
    finish: str
    prompt_tokens: int
    completion_tokens: int


class WireProtocol(ABC):
    """Reads an agent's requests and writes the answers, in the format of one API."""

    name: str
    path: str
    """The route that takes model calls, without `/v1`."""
    request_schema: type[BaseModel]
    """The fields that acon reads. A request that does not fit is refused, and other fields pass."""
    history_field = "messages"
    """Where a request holds its history. The proxy compresses it in this shape, and changes nothing else."""
    system_field = ""
    """Where a request holds a system prompt that is sent apart from the history."""
    provider = ""
    """The provider that speaks this protocol itself, so that the proxy can relay requests to it."""
    last_event = b""
    """Text that marks the end of that provider's stream."""

    @abstractmethod
    def to_chat(self, body: Body) -> Body:
        """Convert a request to a Chat Completions request."""

    @abstractmethod
    def write_reply(self, reply: Completion, request: Body) -> Body | list[Body | str]:
        """Write a reply as one response, or as a list of events if the request asked for a stream."""

    @abstractmethod
    def write_error(self, status: int, message: str, code: str | None) -> Body:
        """Write an error as the protocol's clients expect it."""

    def read_reply(self, data: bytes) -> Message | None:
        """Find the assistant's message in a relayed response or stream. None if it is not there whole."""
        return None

    def read_key(self, headers: Mapping[str, str]) -> str:
        """Find the client's API key."""
        return headers.get("Authorization", "").partition(" ")[2].strip()

    def write_event(self, event: Body | str) -> str:
        """Frame one server-sent event."""
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
