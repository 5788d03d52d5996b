"""Joining logged model calls, each of which repeats the history, into the runs they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from acon.logs.run import Run
from acon.trajectory.messages import Message, render

MAX_OPEN = 500
"""How many runs may be interleaved in one log."""
DISTINCTIVE_CHARS = 40


class ModelCall(NamedTuple):
    """One logged request with its reply."""

    request: Run
    reply: list[Message]
    response_id: str = ""
    continues: str = ""
    """The response whose history the server put in front of this request."""


@dataclass(eq=False)
class _Thread:
    """A run that later calls may continue."""

    run: Run
    sent: list[int] = field(default_factory=list)
    """A mark for each message of the latest request."""
    reply_at: int = 0
    keys: list[object] = field(default_factory=list)


def join_calls(calls: Iterable[ModelCall]) -> Iterator[Run]:
    """Join calls into runs: a call continues the run whose history its request repeats."""
    threads: dict[_Thread, None] = {}
    index: dict[object, list[_Thread]] = {}
    for call in calls:
        request = call.request
        if request.reward is not None:
            # A row with an outcome is a whole run, even where it begins as another does.
            yield request.add(call.reply)
            continue
        scope = hash((request.task, request.trial, request.name, request.alias, request.compressed))
        marks = [_mark(message) for message in request.messages]
        prefixes = list(accumulate(marks, _chain, initial=scope))
        thread = _extend(call, marks, prefixes, index) or _Thread(request)
        _forget(thread, index)
        thread.sent, thread.reply_at = marks, len(thread.run.messages)
        thread.run.tools = request.tools or thread.run.tools
        thread.run.add(call.reply)
        thread.keys = [prefixes[-1], ("response", call.response_id)]
        if call.reply:
            thread.keys.append((prefixes[-1], _mark(call.reply[0])))
            thread.keys.append(("reply", scope, _reply_mark(call.reply[-1])))
        for key in thread.keys:
            index.setdefault(key, []).append(thread)
        threads.pop(thread, None)
        threads[thread] = None
        if len(threads) > MAX_OPEN:
            del threads[idle := next(iter(threads))]
            _forget(idle, index)
            yield idle.run
    yield from (thread.run for thread in threads)


def _extend(
    call: ModelCall, marks: list[int], prefixes: list[int], index: dict[object, list[_Thread]]
) -> _Thread | None:
    """Add what is new in the request to the run that it continues, if there is one."""
    messages = call.request.messages
    if call.continues and (found := index.get(("response", call.continues))):
        found[-1].run.add(message for message in messages if message["role"] != "system")
        return found[-1]
    for start in reversed(range(1, len(marks))):
        if found := index.get((prefixes[start], marks[start])) or index.get(prefixes[start]):
            # The reply is taken as it was sent back, which is what the model saw from then on.
            found[-1].run.rewind(found[-1].reply_at)
            found[-1].run.add(messages[start:])
            return found[-1]
    start = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    mark = _reply_mark(messages[start]) if start else None
    if mark and (found := index.get(("reply", prefixes[0], mark))):
        _rewritten(found[-1], messages, marks, start)
        return found[-1]
    return None


def _rewritten(thread: _Thread, messages: list[Message], marks: list[int], start: int) -> None:
    """Continue a run from a request whose history was changed, and which has the latest reply at `start`."""
    run, kept = thread.run, 0
    while kept < min(start, len(thread.sent)) and marks[start - 1 - kept] == thread.sent[-1 - kept]:
        kept += 1
    run.rewind(thread.reply_at)
    run.add(messages[start:])
    rest = [message for message in messages[: start - kept] if message["role"] not in ("system", "developer")]
    if start < len(thread.sent):
        run.compact("\n\n".join(map(render, rest)), max(thread.reply_at - kept, 0))


def _forget(thread: _Thread, index: dict[object, list[_Thread]]) -> None:
    for key in thread.keys:
        index[key].remove(thread)
        if not index[key]:
            del index[key]


def _chain(before: int, mark: int) -> int:
    return hash((before, mark))


def _mark(message: Message) -> int:
    # Tracers rewrite call ids from one span to the next.
    calls = (call["function"]["arguments"] for call in message.get("tool_calls", ()))
    return hash((message["role"], message["content"], *calls))


def _reply_mark(message: Message) -> object:
    """A hash that identifies a reply, or None if any run might give that reply."""
    ids = tuple(call["id"] for call in message.get("tool_calls", ()))
    return (_mark(message), ids) if ids or len(message["content"]) >= DISTINCTIVE_CHARS else None
