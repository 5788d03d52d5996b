"""A simulated agent that fails 35% of reruns by itself, and a summarizer with planted faults.

A task is a number of legs and then a delivery, which takes a code from the first result. All that the agent
knows is in its context, so a fork behaves as the run would have.
"""

import json
import random
import re
import threading
from typing import NamedTuple

from acon.trajectory.messages import render, tool_call

BUDGET = 600
LEGS = 16
SYSTEM = "You drive a van."
CODE = "marzipan"
FILLER = "The road was clear and the van went on at a steady pace. " * 6
FAULTS = ("value", "rule", "progress")
PLANTED = 0.25
LUCK = 0.1
"""The chance that the agent gets right what a summary dropped."""
DETOUR = 0.05
"""The chance at each step of an idle call, which makes runs differ in length."""
CHECKS = 6
"""The extra steps that a summary costs when it drops the progress made."""


class Plant(NamedTuple):
    fault: str
    boundary: int


def tasks(count):
    return [{"id": f"t{number}", "number": number} for number in range(count)]


def agent(task, chat):
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"Deliver parcel {task['number']}."},
    ]
    on_course = True
    while True:
        reply = chat(messages)
        call = reply["tool_calls"][0]["function"]
        arguments = json.loads(call["arguments"])
        if call["name"] == "deliver":
            return float(on_course and arguments == {"code": CODE, "gently": True})
        on_course &= call["name"] != "turn_off"
        result = {
            "start": json.dumps({"code": CODE, "care": "Go gently."}),
            "drive": f"Leg {arguments.get('leg')} done. {FILLER}",
        }.get(call["name"], "ok")
        messages += [reply, {"role": "tool", "tool_call_id": "call", "content": result}]


class World:
    """The model, for both roles. `midway` is the share of the noise that dooms a run before its end."""

    def __init__(self, seed, midway=0.5, noise=True, planted=PLANTED):
        self.seed, self.midway, self.noise, self.planted = seed, midway, noise, planted
        self.agent_calls = 0
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def plant(self, number):
        draw = random.Random(f"plant {self.seed} {number}")
        return Plant(draw.choice(FAULTS), draw.randrange(3)) if draw.random() < self.planted else None

    def respond(self, request):
        text = "\n".join(map(render, request["messages"]))
        number = int(re.search(r"Deliver parcel (\d+)", text)[1])
        if request["messages"][0]["content"] != SYSTEM:
            return {"role": "assistant", "content": self._summarize(text, number)}
        with self._lock:
            self.agent_calls += 1
            return {"role": "assistant", "tool_calls": [tool_call("call", *self._act(text, request, number))]}

    def _summarize(self, text, number):
        boundary = max(map(int, re.findall(r"Note (\d+)\.", text)), default=-1) + 1
        fault = plant.fault if (plant := self.plant(number)) and plant.boundary == boundary else None
        parts = {
            f"Note {boundary}. Leg {_leg(text)} done.": True,
            f"The code is {CODE}.": CODE in text and fault != "value",
            "Go gently.": "Go gently." in text and fault != "rule",
            "No leg is known to be checked.": fault == "progress" or _owes_checks(text),
        }
        return " ".join(part for part, is_kept in parts.items() if is_kept)

    def _act(self, text, request, number):
        # Tasks differ in difficulty. Of reruns of a task that was just solved, 35% fail.
        skill = random.Random(f"skill {self.seed} {number}").uniform(0.4, 0.84) if self.noise else 1
        leg = _leg(text)
        latest = request["messages"][-2].get("tool_calls", [{}])[0].get("function", {})
        if len(request["messages"]) == 2:
            return "start", {}
        if _owes_checks(text):
            return "wait", {"check": text.count("wait(")}
        if self.noise and latest.get("name") == "drive":
            if self._random.random() > skill ** (self.midway / LEGS):
                return "turn_off", {"after": leg}
            if self._random.random() < DETOUR:
                return "rest", {"after": leg}
        if leg < LEGS:
            return "drive", {"leg": leg + 1}
        is_lucky = self.noise and self._random.random() < LUCK
        has_code = is_lucky or CODE in text
        is_gentle = (is_lucky or "Go gently." in text) and self._random.random() < skill ** (1 - self.midway)
        return "deliver", {"code": CODE if has_code else "unknown", "gently": is_gentle}


def _leg(text):
    return max(map(int, re.findall(r"Leg (\d+) done", text)), default=0)


def _owes_checks(text):
    return "No leg is known to be checked." in text and text.count("wait(") < CHECKS
