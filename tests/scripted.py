"""A small shop, its logs, an agent for it, and a scripted model for every role."""

import json
import random
import re

from acon.trajectory.messages import render, tool_call

BUDGET = 700
LESSON = "Keep the shelf word from each find_order result."
WORDS = ["maple", "otter", "quartz", "heron", "lilac", "cobalt", "walrus", "nutmeg"]


def script(number):
    """The calls of one task with their results. The last call needs the shelf from the first result."""
    rng = random.Random(number)
    shelf = f"{rng.choice(WORDS)}{rng.choice(WORDS)}"
    filler = "The parcel moved along the belt and nothing of note took place. " * 10
    return shelf, [
        ("find_order", {"customer": f"customer {number}"}, json.dumps({"shelf": shelf, "remark": filler})),
        *(("track", {"leg": leg}, f"Leg {leg} is done. {filler}") for leg in range(5)),
        ("fetch", {"shelf": shelf}, "fetched"),
    ]


def opening(number):
    return [
        {"role": "system", "content": "You work in a warehouse."},
        {"role": "user", "content": f"Fetch the order of customer {number}."},
    ]


def calling(tool, arguments):
    return {"role": "assistant", "content": None, "tool_calls": [tool_call("call", tool, arguments)]}


def log_row(number, **fields):
    messages = opening(number)
    for tool, arguments, result in script(number)[1]:
        messages += [calling(tool, arguments), {"role": "tool", "tool_call_id": "call", "content": result}]
    return {"task_id": f"t{number}", "messages": messages, "reward": 1, **fields}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_logs(path, count=24):
    return write_lines(path, map(log_row, range(count)))


def write_tasks(path, count=24):
    return write_lines(
        path, ({"id": f"t{n}", "number": n, "size": "big" if n % 2 else "small"} for n in range(count))
    )


def agent(task, chat):
    shelf, steps = script(task["number"])
    messages = opening(task["number"])
    for _, _, result in steps:
        reply = chat(messages)
        messages += [reply, {"role": "tool", "tool_call_id": "call", "content": result}]
    return float(shelf in render(reply))


def heldout_tasks(acon):
    return {pair["task"] for pair in acon("pairs", "--json").json if pair["heldout"]}


def role_of(request):
    first = request["messages"][0]["content"] or ""
    if "<facts>" in first:
        return "judge"
    if "`lesson`" in first:
        return "reflector"
    if "`edits`" in first:
        return "curator"
    return "agent" if first == "You work in a warehouse." else "compressor"


def respond(request, *, accept=True):
    """The summarizer keeps the shelf only when its guideline asks for it. The judge fails its controls."""
    text = "\n".join(map(render, request["messages"]))
    shelves = re.findall("(?:{0})(?:{0})".format("|".join(WORDS)), text)
    role = role_of(request)
    if role == "reflector":
        return json.dumps({"lost": "The shelf was dropped.", "unused": "Remarks.", "lesson": LESSON})
    if role == "curator":
        edit = {"feedback": [1], "op": "add", "section": "Facts", "text": LESSON}
        return json.dumps({"accept": [1, 2, 3] if accept else [], "edits": [edit]})
    if role == "judge":
        return "I cannot judge."
    if role == "compressor":
        return (
            f"The order is on {shelves[0]}." if "shelf word" in text and shelves else "The order was found."
        )
    legs = [int(leg) for leg in re.findall(r"Leg (\d) is done", text)]
    if len(request["messages"]) == 2:
        return calling("find_order", {"customer": re.search(r"customer \d+", text)[0]})
    if max(legs, default=-1) < 4:
        return calling("track", {"leg": max(legs, default=-1) + 1})
    return calling("fetch", {"shelf": shelves[0] if shelves else "unknown"})
