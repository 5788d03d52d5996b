"""What the framework adapters share.

An adapter shows the compressor each of a framework's messages as a chat message, and hands the
framework back its own objects wherever the compressor left them alone.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acon.compress.result import Result
from acon.trajectory.messages import Message

POSITION = "acon_position"


class Kept(NamedTuple):
    position: int | None
    """Of the framework's message, or None for one that the compressor wrote."""
    message: Message
    is_changed: bool


def numbered(views: Sequence[Message]) -> list[Message]:
    return [{**view, POSITION: position} for position, view in enumerate(views)]


def to_send(result: Result) -> list[Message]:
    """A failed compression does not stop the agent: its model may well take more than the budget."""
    if not result.ok:
        logging.getLogger("acon").warning("The context is sent over its budget: %s", result.reason)
    return result.messages


def kept(result: Result, views: Sequence[Message]) -> Iterator[Kept]:
    for message in to_send(result):
        position = message.get(POSITION)
        yield Kept(position, message, position is None or message != views[position])
