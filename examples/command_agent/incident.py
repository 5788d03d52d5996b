"""An agent that knows nothing of acon. It reads service logs, and writes down the requests that failed."""

import json
import os
import random
import sys
from pathlib import Path

from openai import OpenAI

MAX_STEPS = 30
SYSTEM = (
    "Read each service's log with read_log. Then reply with the id of every request that got status 500, "
    "separated by spaces, and nothing else."
)
READ_LOG = {
    "name": "read_log",
    "parameters": {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]},
}


def logs_for(task):
    rng, logs = random.Random(task["id"]), {}
    for number in range(task["services"]):
        statuses = rng.sample([500] + [200] * 14, 15)
        lines = (f"req_{rng.randrange(16**6):06x} GET /items/{rng.randrange(999)} {s}" for s in statuses)
        logs[f"service-{number}"] = "\n".join(lines)
    return logs


def solve(task):
    client, logs = OpenAI(), logs_for(task)
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"Incident {task['id']}. The services are {', '.join(logs)}."},
    ]
    for _ in range(MAX_STEPS):
        tools = [{"type": "function", "function": READ_LOG}]
        reply = client.chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=tools)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content or ""
        for call in message.tool_calls:
            try:
                result = logs[json.loads(call.function.arguments)["service"]]
            except (KeyError, TypeError, ValueError):
                result = "There is no such service."
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ""


if __name__ == "__main__":
    Path(os.environ["ACON_RUN_DIR"], "answer.txt").write_text(solve(json.load(sys.stdin)))
