"""Looking into, and editing, one item of any of the three shapes without changing its shape."""

from collections.abc import Iterator, Sequence
from typing import Any

from acon.errors import AconError
from acon.trajectory.messages import Message
from acon.trajectory.shapes import TEXT_BLOCKS, THINKING_BLOCKS

SYSTEM_ROLES = ("system", "developer")
OWN_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")


def as_dict(item: Any) -> Message:
    """Agents append their SDK's reply objects, and lists of its blocks, as they are."""
    message = _dumped(item)
    for key in ("content", "tool_calls"):
        if isinstance(parts := message.get(key), list) and not all(isinstance(p, dict) for p in parts):
            message = {
                **message,
                key: [p if isinstance(p, str) and key == "content" else _dumped(p) for p in parts],
            }
    if (calls := message.get("tool_calls")) and not (
        isinstance(calls, list) and all(isinstance(call.get("function") or {}, dict) for call in calls)
    ):
        raise AconError('`tool_calls` is a list such as [{"id": ..., "function": {"name": ...}}].')
    if "role" not in message and "type" not in message and "id" not in message:
        raise AconError(
            f"A message needs a role, and this one has only {', '.join(map(str, message)) or 'braces'}."
        )
    return message


def links(item: Message) -> tuple[list[Any], list[Any]]:
    """The ids of the calls that an item makes, and of those that it answers."""
    role = item.get("role")
    if role is None:
        if "call_id" not in item:
            return [], []
        return ([], [item["call_id"]]) if _is_output(item) else ([item["call_id"]], [])
    if role == "tool":
        return [], [item.get("tool_call_id")]
    calls, answers = [call.get("id") for call in item.get("tool_calls") or ()], []
    if isinstance(item.get("content"), list):
        calls += [block.get("id") for block in _blocks(item, "tool_use")]
        answers = [block.get("tool_use_id") for block in _blocks(item, "tool_result")]
    return calls, answers


def is_reply(item: Message) -> bool:
    role = item.get("role")
    return role == "assistant" or (role is None and not _is_output(item))


def broken_pairs(items: Sequence[Message]) -> Iterator[tuple[int, str]]:
    """Where a call and its result are not side by side. Calls at the very end are only waiting."""
    waiting: list[Any] = []
    asked_at, answering = 0, False
    for index, item in enumerate(items):
        calls, answers = links(item)
        # One Responses reply is several items in a row.
        if waiting and not answers and (answering or "type" not in item or not is_reply(item)):
            yield asked_at, f"call {waiting[0]!r} has no result"
            waiting = []
        for answer in answers:
            if answer in waiting:
                waiting.remove(answer)
            else:
                yield index, f"the result of {answer!r} follows no such call"
        if calls:
            waiting += calls
            asked_at = index
        answering = bool(answers)


def with_results(item: Message, texts: Sequence[str | None]) -> Message:
    """The item with new text for each of its tool results. None leaves one as it is."""
    if not any(_blocks(item, "tool_result")):
        return _with_text(item, "content" if "role" in item else "output", texts[0])
    remaining = iter(texts)
    content = [
        _with_text(block, "content", next(remaining)) if _kind(block) == "tool_result" else block
        for block in item["content"]
    ]
    return {**item, "content": content}


def without_thinking(item: Message) -> Message:
    """Signed blocks are bound to all that came before them, so they go whole or stay whole."""
    if item.get("thinking_blocks"):
        return {key: part for key, part in item.items() if key != "thinking_blocks"}
    if not any(_blocks(item, *THINKING_BLOCKS)):
        return item
    rest = [block for block in item["content"] if _kind(block) not in THINKING_BLOCKS]
    return {**item, "content": rest or "[thinking]"}


def _dumped(part: Any) -> Message:
    if isinstance(part, dict):
        return part
    if not hasattr(part, "model_dump"):
        raise AconError(f"Messages, blocks and calls are dicts, and one of these is a {type(part).__name__}.")
    return dict(part.model_dump(exclude_none=True))


def _with_text(holder: Message, key: str, text: str | None) -> Message:
    old = holder.get(key)
    # The result of a built-in tool, such as a screenshot, has no text form that the API accepts.
    is_built_in = key == "output" and not isinstance(old, str) and _kind(holder) not in OWN_TOOL_RESULTS
    if text is None or is_built_in:
        return holder
    if not isinstance(old, list):
        return {**holder, key: text}
    kind = next((_kind(block) for block in old if _kind(block) in TEXT_BLOCKS), None)
    return {**holder, key: [{"type": kind, "text": text}] if kind else text}


def _is_output(item: Message) -> bool:
    return str(item.get("type")).endswith("_output")


def _kind(block: Any) -> Any:
    return block.get("type") if isinstance(block, dict) else None


def _blocks(item: Message, *kinds: str) -> Iterator[Message]:
    content = item.get("content")
    return (block for block in (content if isinstance(content, list) else ()) if _kind(block) in kinds)
