"""The wire protocols that the server speaks, one a file."""

from acon.trajectory.protocols.chat_completions import ChatCompletions
from acon.trajectory.protocols.interface import WireProtocol

PROTOCOLS: list[WireProtocol] = [
    ChatCompletions(),
]
