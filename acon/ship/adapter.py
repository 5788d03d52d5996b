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
    """One message of the compressor's output, and where it came from."""

    position: int | None
    """Of the framework's message, or None for one that the compressor wrote."""
    message: Message
    is_changed: bool


def numbered(views: Sequence[Message]) -> list[Message]:
    """Tag each message with its position, by which it is found again in the output."""
    return [{**view, POSITION: position} for position, view in enumerate(views)]


def to_send(result: Result) -> list[Message]:
    """The messages to send. A failure is logged and does not stop the agent."""
    if not result.ok:
        how = "over its budget" if result.status == "over_budget" else "without a summary"
        logging.getLogger("acon").warning("The context is sent %s: %s", how, result.reason)
    return result.messages


def kept(result: Result, views: Sequence[Message]) -> Iterator[Kept]:
    """Match the messages to send with the numbered ones that the compressor was given."""
    for message in to_send(result):
        position = message.get(POSITION)
        yield Kept(position, message, position is None or message != views[position])
