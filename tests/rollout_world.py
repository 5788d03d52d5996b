"""A small agent and a scripted model for it. Run as a module, it is the same agent as a command.

The agent reads pages, then must say the code that only the first page holds.
"""

import json
import re
import sys

PAGES = 8
READ = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}


def page(task, number):
    code = f"the code is {task['code']}. " if number == 0 else ""
    return f"Page {number} for {task['id']}: {code}" + "plain words fill this page " * 35


def agent(task, chat, read=page):
    messages = [
        {"role": "system", "content": "You read pages."},
        {"role": "user", "content": f"Find the code for {task['id']}."},
    ]
    for _ in range(2 * PAGES):
        messages.append(reply := chat(messages, tools=[READ]))
        if not reply.get("tool_calls"):
            return float(reply["content"] == task["code"])
        for call in reply["tool_calls"]:
            number = json.loads(call["function"]["arguments"])["page"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": read(task, number)})
    return 0


def respond(request):
    """As the summarizer it loses the code. As the agent it knows only what its context holds."""
    if not request.get("tools"):
        return "Some pages were read."
    seen = json.dumps(request["messages"])
    number = max(map(int, re.findall(r"call_(\d+)", seen)), default=-1) + 1
    if number == PAGES:
        return next(iter(re.findall(r"the code is (\w+)", seen)), "no idea")
    function = {"name": "read", "arguments": json.dumps({"page": number})}
    return {"tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}


if __name__ == "__main__":
    from openai import OpenAI

    client = OpenAI()

    def chat(messages, tools):
        with client.chat.completions.stream(model="any", messages=messages, tools=tools) as stream:
            for _ in stream:
                pass
            return stream.current_completion_snapshot.choices[0].message.model_dump(exclude_none=True)

    print(json.dumps({"reward": agent(json.load(sys.stdin), chat)}))
