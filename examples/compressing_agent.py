"""A small agent that answers questions about the files in the current folder, within a context budget.

python compressing_agent.py "Where are retries configured?" --model openai/gpt-4.1-mini
"""

import argparse
import json
import sys
from pathlib import Path

from acon import Compressor
from acon.models.model import Model
from acon.models.settings import ModelSettings

MOST_STEPS = 50
READ_FILE = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a text file, or list a folder.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    },
}


def read_file(arguments: str) -> str:
    try:
        path = Path(json.loads(arguments)["path"]).resolve()
        if any(part.startswith(".") for part in path.relative_to(Path.cwd()).parts):
            return "Error: hidden files are off limits."
        return "\n".join(sorted(item.name for item in path.iterdir())) if path.is_dir() else path.read_text()
    except (OSError, ValueError, KeyError, TypeError) as error:
        return f"Error: {error}"


def answer(question: str, model: Model, compressor: Compressor) -> str:
    tools = [READ_FILE, *compressor.memory_tools()]
    messages = [
        {"role": "system", "content": "Answer from the files in this folder. Start by listing `.`."},
        {"role": "user", "content": question},
    ]
    for _ in range(MOST_STEPS):
        result = compressor.compress(messages, tools)
        if result.compacted or not result.ok:
            print(
                result.status, result.tokens_before, "->", result.tokens_after, result.reason, file=sys.stderr
            )
        # Any client will do here: the messages are in the shape that they were given in.
        reply = model.complete(result.messages, tools=tools).message
        if not reply.get("tool_calls"):
            return reply["content"]
        messages = [*result.messages, reply]
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            output = (
                read_file(arguments)
                if name == "read_file"
                else compressor.recall(result.messages, name, arguments)
            )
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return f"No answer in {MOST_STEPS} steps."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base")
    parser.add_argument("--guideline", help="from `acon export`; by default, the starter playbook")
    parser.add_argument("--context-budget", type=int, default=8000)
    given = parser.parse_args()
    compressor = Compressor.load(
        given.guideline,
        given.model,
        api_base=given.api_base,
        context_budget=given.context_budget,
        strategy="summary+offload",
    )
    print(
        answer(given.question, Model(ModelSettings(model=given.model, api_base=given.api_base)), compressor)
    )
