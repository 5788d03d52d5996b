"""Giving each run an id that survives rereading, moving and growth, and a task that its reruns share."""

import re
from array import array

from acon.files import digest
from acon.logs.run import Run
from acon.trajectory.messages import Message

ID_CHARS = 16
TELLING_CHARS = 40
# What a harness says in the user's name before the user does.
_PREAMBLE = re.compile(
    r"\s*(<(environment_context|user_instructions|system-reminder|local-command-\w+|command-name|ide_\w+)>"
    r"|# AGENTS\.md instructions|Caveat: The messages below|A new session was started)"
)


def task_of(run: Run) -> str:
    """The log's task id, or else a digest of what the user asked for."""
    if run.task:
        return run.task
    asked = [message["content"] for message in run.messages if message["role"] == "user"]
    text = ""
    for request in [request for request in asked if not _PREAMBLE.match(request)] or asked:
        text += request
        if len(text) >= TELLING_CHARS:
            return digest(text, 12)
    return digest([text, [m["content"] for m in run.messages[:1] if m["role"] == "system"]], 12)


class Ids:
    """Tells a copy of a run from another trial that began the same way."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, array[int]]] = {}

    def assign(self, run: Run, file_number: int) -> str | None:
        """None for a run that an earlier file held in full."""
        marks = array("q", (hash((m["content"], *_calls(m))) for m in run.messages))
        names = [run.name, run.alias, run.task, run.trial, run.compressed, bool(run.tools)]
        found = run.id or digest([names, _telling(run)], ID_CHARS)
        while found in self._seen:
            earlier_file, earlier = self._seen[found]
            shared = min(len(marks), len(earlier))
            parts_at = next((i for i in range(shared) if marks[i] != earlier[i]), shared)
            if run.id or (parts_at == shared and earlier_file != file_number):
                if len(marks) <= len(earlier):
                    self._seen[found] = (file_number, earlier)
                    return None
                break
            fork = run.messages[parts_at : parts_at + 1] if parts_at < shared else []
            found = digest([found, fork], ID_CHARS)
        self._seen[found] = (file_number, marks)
        return found


def _telling(run: Run) -> object:
    """All of a scored run, since it is over. Of any other, the part that growth leaves alone."""
    if run.reward is not None and not run.name:
        return [run.reward, run.messages]
    roles = [message["role"] for message in run.messages]
    asked = roles.index("user") if "user" in roles else 0
    # A reply may still be half written, so it counts only where nothing else names the run.
    if run.name or "assistant" not in roles[asked:]:
        return run.messages[: asked + 1]
    return run.messages[: roles.index("assistant", asked) + 1]


def _calls(message: Message) -> list[str]:
    return [call["id"] + call["function"]["arguments"] for call in message.get("tool_calls", ())]
