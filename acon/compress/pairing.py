"""Which items of a conversation belong together, since providers refuse one without the other."""

from collections.abc import Iterator, Sequence
from typing import Any

from acon.compress.items import is_output, is_reply
from acon.trajectory.messages import Message, kind_of
from acon.trajectory.shapes import blocks, call_id_of

LASTING_CALLS = {
    "server_tool_use": "id",
    "mcp_tool_use": "id",
    "mcp_approval_request": "id",
    "program": "call_id",
}
"""The calls whose result may come turns later, and the field that names each."""
SERVER_CALL = "srvtoolu_"
"""LiteLLM lists the calls that Anthropic ran itself in `tool_calls`, and no message need answer them."""


def links(item: Message) -> tuple[list[Any], list[Any]]:
    """The ids of the calls that an item makes, and of those that it answers."""
    role = item.get("role")
    if role is None:
        if (name := call_id_of(item)) is None or kind_of(item) in ("program", "program_output"):
            return [], []
        return ([], [name]) if is_output(item) else ([name], [])
    if role == "tool":
        return [], [item.get("tool_call_id")]
    calls = [*(item.get("tool_calls") or ()), *blocks(item, "tool_use")]
    return [call.get("id") for call in calls], [b.get("tool_use_id") for b in blocks(item, "tool_result")]


def broken_pairs(items: Sequence[Message]) -> Iterator[tuple[int, str]]:
    """Where a call and its result are not side by side. Calls at the very end are only waiting."""
    waiting: list[Any] = []
    running: list[Any] = []
    asked_at, answering = 0, False
    for index, item in enumerate(items):
        calls, answers = links(item)
        # One Responses reply is several items in a row.
        if waiting and not answers and (answering or "type" not in item or not is_reply(item)):
            if owed := [name for name in waiting if not str(name).startswith(SERVER_CALL)]:
                yield asked_at, f"call {owed[0]!r} has no result"
            waiting = []
        for answer in answers:
            if answer in waiting:
                waiting.remove(answer)
            elif answer not in running:
                yield index, f"the result of {answer!r} follows no such call"
        if answers:
            running += [block.get("tool_use_id") for block in blocks(item, "tool_result") if _runs_on(block)]
        if calls:
            waiting += calls
            asked_at = index
        answering = bool(answers)


def lasting_calls(items: Sequence[Message]) -> Iterator[bool]:
    """For each item, whether a call that spans turns is still open after it."""
    names: set[str] = set()
    for item in items:
        content = item.get("content")
        for part in [item, *(content if isinstance(content, list) else ())]:
            if (kind := kind_of(part)) in LASTING_CALLS:
                names.add(str(part.get(LASTING_CALLS[kind])))
            elif kind == "tool_result" and _runs_on(part):
                names.add(str(part.get("tool_use_id")))
            elif kind and names:
                names -= {str(part.get(key)) for key in ("tool_use_id", "approval_request_id", "call_id")}
        yield bool(names)


def _runs_on(result: Message) -> bool:
    return result.get("status") == "running"
