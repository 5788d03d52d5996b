"""What a call gives back, and the ways in which it can fail."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_core import to_json

from acon.errors import AconError
from acon.models.usage import Usage
from acon.trajectory.messages import Message, text_of

T = TypeVar("T")

REPLY_LIMITS = ("max_completion_tokens", "max_tokens")


class CallError(AconError):
    """With the HTTP status, and the seconds that the provider asked to wait, for a proxy to pass on."""

    def __init__(self, message: str, status: int = 502, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class ModelError(CallError):
    """One call gave no usable answer. It says nothing about the task, and other calls may work."""


class TransientError(ModelError):
    """Worth another attempt: a rate limit, an outage, a timeout or a broken reply."""


class UnreachableError(TransientError):
    """No connection could be made, or what answered is not a model."""


class ContextOverflowError(ModelError):
    """The request is longer than the model's window."""


class BadReplyError(ModelError):
    """The model answered, but not with whole text."""


class ModelSetupError(CallError):
    """A wrong key, name or address. Every call would fail, so the command stops."""


@dataclass(frozen=True)
class Reply:
    message: Message
    finish: str = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    """US dollars, or None where the price is unknown."""
    cache_read: int = 0
    cache_write: int = 0
    """The parts of `prompt_tokens` that the provider read from its cache, and wrote to it."""

    @property
    def usage(self) -> Usage:
        uncached = self.prompt_tokens - self.cache_read - self.cache_write
        return Usage(uncached, self.cache_read, self.cache_write, self.completion_tokens, self.cost)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def whole_text(self) -> str:
        if self.finish == "length":
            raise BadReplyError("the reply was cut off at its token limit")
        if self.finish == "content_filter" or self.message.get("refusal"):
            raise BadReplyError("the model refused")
        if self.message.get("tool_calls"):
            raise BadReplyError("the model called a tool instead of answering")
        if not (text := text_of(self.message).strip()):
            raise BadReplyError("the reply was empty")
        return text


Request = dict[str, Any]
"""The body of an OpenAI chat completion, without `model`."""

Expected = dict[str, Any]
"""The kind of reply that a caller expects: `{"json": SCHEMA}`, or prose as `{"words": N, "opening": TEXT}`.

Only local models are held to it. Hosted ones follow the prompt.
"""

Backend = Callable[[Request], Reply]
"""One attempt at one call."""


def reply_limit(request: Request) -> int | None:
    return next(filter(None, map(request.get, REPLY_LIMITS)), None)


def encodable(data: T) -> T:
    """Text that was cut in the middle of an emoji holds a lone surrogate, which clients refuse to send."""
    try:
        to_json(data)  # Several times faster than the repair, which is seldom needed.
    except ValueError:
        data = json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    return data
