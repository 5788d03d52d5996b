"""The conversations that pass through `acon serve`, as logs for `acon collect`."""

import json
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acon.compress.result import Result
from acon.files import digest, read_record, write_record
from acon.rollout.conversations import gist
from acon.trajectory.messages import SYSTEM_ROLES, Message, tool_call
from acon.trajectory.records import Compaction, Trajectory
from acon.trajectory.redact import redact_trajectory

LEAST_KEY = 8
"""A shorter key is a stand-in such as `none`, and also an ordinary word."""


def without_keys(data: bytes, keys: Sequence[str]) -> bytes:
    """JSON without the proxy's own keys, which may be of a form that nothing marks as a credential."""
    for key in keys:
        if len(key) >= LEAST_KEY:
            data = data.replace(json.dumps(key)[1:-1].encode(), b"[key]")
    return data


class Recording:
    """One file a conversation, named by a hash of it, so the next request finds it with no state kept."""

    def __init__(self, folder: Path, keys: Sequence[str]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._keys = keys
        self._lock = threading.Lock()

    def add(self, body: dict[str, Any], result: Result, answer: Message, task: str | None) -> None:
        sent = body["messages"]
        answered = max((n for n, message in enumerate(sent, 1) if message["role"] == "assistant"), default=0)
        old, new = self._path(sent[:answered], task), self._path([*sent, answer], task)
        with self._lock:
            earlier = read_record(Trajectory, old) if old.exists() else None
            compactions = list(earlier.compactions) if earlier else []
            # A request that failed at the provider and came again reuses its compaction.
            if result.compacted or result.kept_from > (compactions[-1].kept_from if compactions else 0):
                compactions.append(Compaction(at=len(sent), kept_from=result.kept_from, summary=result.note))
            name = earlier.id if earlier else uuid.uuid4().hex[:12]
            logged = {
                "task": task or name,
                "messages": [*sent, answer],
                "tools": body.get("tools") or [],
                "compactions": [compaction.model_dump() for compaction in compactions],
            }
            trajectory = Trajectory(
                id=name,
                compressed=result.messages != sent or bool(compactions),
                source="serve",
                **json.loads(without_keys(json.dumps(logged).encode(), self._keys)),
            )
            write_record(new, redact_trajectory(trajectory))
            old.unlink(missing_ok=True)

    def _path(self, messages: list[Message], task: str | None) -> Path:
        said = [gist(message) for message in messages if message.get("role") not in SYSTEM_ROLES]
        return self._folder / f"{digest([task, said], 24)}.json"


def message_in(data: bytes) -> Message | None:
    """The assistant's message in the body of a response, streamed or not, if it is there whole."""
    try:
        if data.lstrip().startswith(b"{"):
            return dict(json.loads(data)["choices"][0]["message"])
        events = [line[5:].strip() for line in data.splitlines() if line.startswith(b"data:")]
        chunks = [json.loads(event) for event in events if event != b"[DONE]"]
        choices = [choice for chunk in chunks for choice in chunk["choices"] if not choice.get("index")]
        whole = any(choice.get("finish_reason") for choice in choices)
        return _joined([choice.get("delta") or {} for choice in choices]) if whole else None
    except (ValueError, LookupError, TypeError):
        return None


def _joined(deltas: list[Message]) -> Message:
    calls: dict[int, dict[str, Any]] = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls") or ()):
        given = part.get("function") or {}
        call = calls.setdefault(
            part.get("index", len(calls)), tool_call(part.get("id", ""), given.get("name", ""), "")
        )
        call["function"]["arguments"] += given.get("arguments") or ""
    text = "".join(delta.get("content") or "" for delta in deltas)
    return {
        "role": "assistant",
        "content": text or None,
        **({"tool_calls": [*calls.values()]} if calls else {}),
    }
