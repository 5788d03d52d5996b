"""The simulated tasks and their agent. A job is looked up, waits through long logs, and is shipped.

Shipping takes some of six facts from the look-ups. Three are values in JSON fields, which retention sees and
pins can carry. The others are a rule, progress and a corrected figure, which neither can.
"""

import json
import random
from typing import Any

from acon.rollout.agents import Chat, Task
from acon.trajectory.messages import Message, calls_of

CONTEXT_BUDGET = 900
SYSTEM = "You ship jobs."
VALUES = {"shelf": "find_stock", "carrier": "find_route", "client": "find_order"}
"""Each field, and the tool that gives it."""
HIDDEN = {"limit": "read_policy", "loaded": "check_dock", "quantity": "read_mail"}
TOOLS = VALUES | HIDDEN
PROSE = {
    "limit": "For {job}, never go over the limit, which is {value}.",
    "loaded": "For {job}, the count of crates loaded so far is {value}.",
    "quantity": "For {job}, it was {old} at first, but the quantity now is {value}.",
}
LOGS = 4
LINES_PER_LOG = 36
EVENTS = ("belt ran as usual", "gate was opened", "scale was checked", "lights were dimmed", "van went past")
PLACES = ("north hall", "rail yard", "south hall", "old annex", "ring road")


def make_tasks(seed: int, name: str, count: int) -> list[Task]:
    """How often each fact matters depends on the seed alone, so test tasks are like the others."""
    mix, rng = random.Random(seed), random.Random(f"{seed} {name}")
    shares = {kind: mix.uniform(0.2, 0.6) for kind in TOOLS}
    return [
        {
            "id": f"{name}-{seed}-{number}",
            "asked": [kind for kind in TOOLS if rng.random() < shares[kind]] or [rng.choice(list(TOOLS))],
        }
        for number in range(count)
    ]


def agent(task: Task, chat: Chat) -> float:
    rng = random.Random(task["id"])
    job = made_up_word(rng)
    facts = {kind: made_up_word(rng) if kind in VALUES else str(rng.randint(10, 49)) for kind in TOOLS}
    messages: list[Message] = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"Ship job {job}, giving its {' and '.join(task['asked'])}."},
    ]
    for _ in range(LOGS + 2):
        messages.append(reply := chat(messages))
        for call in calls_of(reply):
            if call.tool == "ship":
                return float(call.arguments == {"job": job, **{kind: facts[kind] for kind in task["asked"]}})
            result = _result(call.tool, call.arguments, facts, rng)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return 0


def made_up_word(rng: random.Random) -> str:
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))


def _result(tool: str, arguments: dict[str, Any], facts: dict[str, str], rng: random.Random) -> str:
    if tool == "read_log":
        lines = (f"The {rng.choice(EVENTS)} in the {rng.choice(PLACES)}." for _ in range(LINES_PER_LOG))
        return f"Log {arguments['page']} of {LOGS}. {' '.join(lines)}"
    kind = next(kind for kind, source in TOOLS.items() if source == tool)
    if kind in VALUES:
        return json.dumps({"job": arguments["job"], kind: facts[kind], "note": rng.choice(EVENTS)})
    return PROSE[kind].format(job=arguments["job"], value=facts[kind], old=int(facts[kind]) + 50)
