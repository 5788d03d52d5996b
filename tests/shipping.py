"""What the tests of versions, exports and adapters share."""

import json
from pathlib import Path

from acon.playbook.deltas import Delta, apply_all
from acon.playbook.entries import Content
from acon.playbook.versions import Heldout, Measurement
from acon.trajectory.messages import text_of, tool_call
from acon.workspace.folder import Folder

AWKWARD = (
    """Keep {braces}, {{ doubled }}, {0}, {messages}, "double" and 'single' ''' \"\"\" quotes, """
    "C:\\new\\table, "
    "$(touch ran), `touch ran`, $HOME, ${CLAUDE_PROJECT_DIR}, $prompt, {env:HOME}, 100%s and 保留订单号。"
)
SUMMARY = "The orders so far were looked up."
QUIET = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
"""No framework reports to its maker."""


def measured(verdict="improved", evidence="retention", prompt_only=False):
    scores = {"before": 0.5, "after": 0.75, "low": 0.1, "high": 0.4, "confidence": 0.95, "p_value": 0.01}
    heldout = Heldout(tasks=20, tokens_before=1000, tokens_after=900, **scores)
    details = {"verdict": verdict, "evidence": evidence, "prompt_only": prompt_only}
    return Measurement(heldout=heldout, model="m", context_budget=8000, **details)


def adding(text, **fields):
    return Delta(op="add", content=Content(section="Facts", text=text), reason="It was lost.", **fields)


def learn(*deltas, promote=True, **details):
    """A version of the workspace in the current folder, as `optimize` would leave it."""
    folder = Folder.open(Path())
    versions = folder.versions
    parent = versions.get()
    playbook = apply_all(parent.playbook, deltas)
    version = versions.add(folder.policy(playbook), "optimize", parent=parent.name, deltas=deltas, **details)
    if promote:
        versions.promote(version)
    return version


def get_order(number: int) -> str:
    """Look up an order."""
    return json.dumps({"id": f"W{7000 + number}", "notes": "packed and waiting for the courier " * 20})


def said(request):
    return "\n".join(map(text_of, request["messages"]))


def order_agent(steps):
    """A model that looks up `steps` orders, and answers any request without tools with a summary."""
    numbers = iter(range(steps))

    def respond(request):
        if not request.get("tools"):
            return SUMMARY
        if (number := next(numbers, None)) is None:
            return "Done."
        return {"tool_calls": [tool_call(f"call_{number}", "get_order", {"number": number})]}

    return respond
