"""Conversations in the three shapes, and a check of validity that shares no code with the compressor."""

import json

from acon import Compressor

SHAPES = ("chat", "responses", "anthropic")
GAP = {"role": "assistant", "content": "[removed]"}
IMAGE = "data:image/png;base64," + "iVBORw0KGgo" * 2000


def prose(words, seed=0):
    vocabulary = "the build passed after we moved one setting into its own file and ran it again".split()  # noqa: SIM905
    return " ".join(vocabulary[(seed + n * n) % len(vocabulary)] for n in range(words)) + "."


def user(text, shape="chat", image=False):
    parts = {
        "chat": [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": IMAGE}}],
        "responses": [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": IMAGE}],
        "anthropic": [
            {"type": "text", "text": text},
            {"type": "image", "source": {"type": "base64", "data": IMAGE}},
        ],
    }
    return {"role": "user", "content": parts[shape] if image else text}


def reply(text):
    return {"role": "assistant", "content": text}


def opening(shape="chat", task="Tidy my inbox."):
    return [
        *([] if shape == "anthropic" else [{"role": "system", "content": "You are careful."}]),
        user(task),
    ]


def step(*results, shape="chat", tool="look", arguments=None, thinking=False):
    """One reply with a call for each result, and the results. Ids repeat from step to step."""
    ids = [f"call_{n}" for n in range(len(results))]
    results = [result if isinstance(result, str) else json.dumps(result) for result in results]
    arguments = arguments or {}
    if shape == "anthropic":
        blocks = [{"type": "thinking", "thinking": "A private thought.", "signature": "c2ln"}] * thinking
        blocks += [{"type": "tool_use", "id": i, "name": tool, "input": arguments} for i in ids]
        answers = [
            {"type": "tool_result", "tool_use_id": i, "content": r} for i, r in zip(ids, results, strict=True)
        ]
        return [{"role": "assistant", "content": blocks}, {"role": "user", "content": answers}]
    function = {"name": tool, "arguments": json.dumps(arguments)}
    if shape == "responses":
        return [
            *[{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2ln" * 500}] * thinking,
            *({"type": "function_call", "call_id": i, **function} for i in ids),
            *(
                {"type": "function_call_output", "call_id": i, "output": r}
                for i, r in zip(ids, results, strict=True)
            ),
        ]
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": i, "type": "function", "function": function} for i in ids],
        },
        *({"role": "tool", "tool_call_id": i, "content": r} for i, r in zip(ids, results, strict=True)),
    ]


def steps(count, words=100, shape="chat", start=0, **options):
    return [
        message
        for n in range(start, start + count)
        for message in step(prose(words, n), shape=shape, arguments={"page": n}, **options)
    ]


def is_valid(messages):
    """Every call has its result straight after the reply that made it, and every result its call."""
    events = []
    for message in messages:
        blocks = message.get("content") if isinstance(message.get("content"), list) else []
        found = [("call", call["id"]) for call in message.get("tool_calls") or ()]
        found += [("call", block["id"]) for block in blocks if block["type"] == "tool_use"]
        found += [("result", block["tool_use_id"]) for block in blocks if block["type"] == "tool_result"]
        if message.get("role") == "tool":
            found = [("result", message["tool_call_id"])]
        elif "call_id" in message:
            found = [("result" if "output" in message else "call", message["call_id"])]
        events += found or [("other", None)]
    waiting = []
    for kind, name in events:
        if kind == "call":
            waiting.append(name)
        elif kind == "result" and name in waiting:
            waiting.remove(name)
        elif kind == "result" or waiting:
            return False
    return not waiting


def takes_turns(messages):
    """User and assistant alternate, apart from calls and results, as Mistral's templates demand."""
    roles = [m["role"] for m in messages if m["role"] in ("user", "assistant") and not m.get("tool_calls")]
    return all((role == "user") == (index % 2 == 0) for index, role in enumerate(roles))


class Writer:
    """A summarizer that answers from a script, the last answer for good, and keeps its prompts."""

    def __init__(self, *answers):
        self.answers = list(answers or ["Some pages were read."])
        self.prompts = []

    def __call__(self, messages):
        self.prompts.append(messages[-1]["content"])
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer


def compressor(model=None, budget=1000, guideline=None, **settings):
    return Compressor.load(guideline, model or Writer(), context_budget=budget, **settings)


def guideline(folder, *entries, text="- Keep the goal."):
    path = folder / "guideline.md"
    path.write_text(f"{text}\n\n```acon\n" + "\n".join(map(json.dumps, entries)) + "\n```\n")
    return path


def pin(*paths, tool="*"):
    return {"kind": "pin", "tool": tool, "paths": paths}


def text(messages):
    return json.dumps(messages, ensure_ascii=False)
