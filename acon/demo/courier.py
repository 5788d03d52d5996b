"""A courier fetches a parcel from a locker. Code does the routine lookups; the model makes the deciding call.

The booking holds a word that the locker will ask for. Long tracking reports then push it out of the context.
"""

import json
import random
from collections.abc import Iterator
from typing import Any

from acon.rollout.agents import Chat, Task
from acon.trajectory.messages import Message, calls_of, tool_call

WORDS = (
    *("maple", "otter", "quartz", "heron", "lilac", "cobalt", "walrus", "nutmeg", "falcon", "velvet"),
    *("cedar", "pepper", "marble", "tulip", "badger", "amber", "willow", "copper", "lemon", "panda"),
    *("violet", "ginger", "salmon", "meadow", "turtle", "saffron", "orchid", "pebble", "raven", "clover"),
)
GOODS = ("books", "shoes", "tea", "paint", "seeds", "candles", "tools", "maps")
PLACES = (
    "the north depot",
    "the harbour",
    "the rail yard",
    "the sorting hall",
    "the ring road",
    "the old bridge",
)
EVENTS = ("was scanned at", "was weighed at", "waited at", "was put on a van at", "passed through", "left")
LEGS = 3
EVENTS_PER_LEG = 7

SYSTEM = """You are a courier. Open the locker with the codeword from the booking.
Example: after `codeword: acorn`, reply {"tool": "open_locker", "arguments": {"codeword": "acorn"}}"""
OPEN_LOCKER = {
    "type": "function",
    "function": {
        "name": "open_locker",
        "parameters": {
            "type": "object",
            "properties": {"codeword": {"type": "string", "maxLength": 16}},
            "required": ["codeword"],
            "additionalProperties": False,
        },
    },
}


def make_tasks(seed: int, count: int) -> list[Task]:
    return [{"id": f"parcel-{seed}-{number}"} for number in range(count)]


def agent(task: Task, chat: Chat) -> float:
    rng = random.Random(task["id"])
    codeword, goods = rng.choice(WORDS), rng.choice(GOODS)
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"Fetch my parcel of {goods} from its locker."},
    ]
    for number, (tool, arguments, result) in enumerate(
        _lookups(rng, goods, codeword, task.get("legs", LEGS))
    ):
        messages += _step(f"call_{number}", tool, arguments, result)
    reply = chat(messages, tools=[OPEN_LOCKER], tool_choice="required", temperature=0, max_tokens=48)
    return float(any(call.arguments == {"codeword": codeword} for call in calls_of(reply)))


def _lookups(
    rng: random.Random, goods: str, codeword: str, legs: int
) -> Iterator[tuple[str, dict[str, Any], str]]:
    booking = {"contents": goods, "kilos": rng.randint(1, 9), "codeword": codeword, "paid": True}
    yield "get_booking", {"contents": goods}, json.dumps(booking)
    for leg in range(1, legs + 1):
        events = (f"It {rng.choice(EVENTS)} {rng.choice(PLACES)}." for _ in range(EVENTS_PER_LEG))
        yield "track", {"leg": leg}, " ".join(events)
    yield "go_to_locker", {}, "The locker asks for the codeword."


def _step(call_id: str, tool: str, arguments: dict[str, Any], result: str) -> list[Message]:
    return [
        {"role": "assistant", "content": None, "tool_calls": [tool_call(call_id, tool, arguments)]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]
