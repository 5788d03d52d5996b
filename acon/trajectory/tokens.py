"""The one token counter."""

import json
from collections.abc import Sequence

from acon.trajectory.messages import Message, ToolSchema, render


def count_text(text: str) -> int:
    return len(text) * 2 // 7 + 1


def count_message(message: Message) -> int:
    return count_text(render(message)) + 4


def count_request(messages: Sequence[Message], tools: Sequence[ToolSchema] | None = None) -> int:
    return sum(map(count_message, messages)) + (count_text(json.dumps(tools)) if tools else 0)
