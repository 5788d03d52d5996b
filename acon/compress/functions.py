"""A plain function from messages to text, as a model."""

import inspect
import logging
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from acon.errors import AconError
from acon.models.model import Model
from acon.models.reply import ContextOverflowError, ModelError, Reply, Request
from acon.models.settings import ModelSettings
from acon.trajectory.messages import Message

if TYPE_CHECKING:
    from concurrent.futures import Future

ModelFunction = Callable[[list[Message]], Any]
Schedule = Callable[[Any], "Future[Any]"]
"""Starts a coroutine on the caller's event loop, to which its clients are bound."""

OVERFLOW = re.compile(r"context.?(?:length|window|size)|too (?:long|large|many tokens)", re.IGNORECASE)


def function_model(
    function: ModelFunction, settings: ModelSettings, schedule: Schedule | None = None
) -> Model:
    def backend(request: Request) -> Reply:
        try:
            text = function(request["messages"])
            if inspect.isawaitable(text):
                text = _wait_for(text, settings.timeout, schedule)
        except (AconError, TimeoutError):
            raise
        except Exception as error:
            # Only the type is reported, because providers quote the key that they reject.
            logging.getLogger("acon").debug("The model function raised.", exc_info=True)
            kind = ContextOverflowError if OVERFLOW.search(repr(error)) else ModelError
            raise kind(f"the model function raised {type(error).__name__}") from error
        if not isinstance(text, str | None):
            raise ModelError(f"the model function returned a {type(text).__name__}, not text")
        return Reply({"role": "assistant", "content": text})

    return Model(settings, backend=backend)


def _wait_for(pending: Awaitable[Any], seconds: float, schedule: Schedule | None) -> Any:
    import asyncio

    bounded = asyncio.wait_for(pending, seconds)
    return schedule(bounded).result() if schedule else asyncio.run(bounded)
