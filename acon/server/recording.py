"""Storing the conversations that pass through the proxy, as logs for `acon collect`."""

import json
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

from acon.compress.result import Result
from acon.files import digest, read_record, write_record
from acon.server.app import ModelCall
from acon.trajectory.messages import SYSTEM_ROLES, Message
from acon.trajectory.protocols.chat_completions import comparable
from acon.trajectory.records import Compaction, Trajectory
from acon.trajectory.redact import redact_trajectory

LEAST_KEY = 8
"""A shorter key is a stand-in such as `none`, and also an ordinary word."""


def without_keys(data: bytes, keys: Sequence[str]) -> bytes:
    """Remove known keys from JSON. They may be of a form that nothing marks as a credential."""
    for key in keys:
        if len(key) >= LEAST_KEY:
            data = data.replace(json.dumps(key)[1:-1].encode(), b"[key]")
    return data


class Recording:
    """Keeps one file a conversation, named by a hash of it, so that its next request finds it again."""

    def __init__(self, folder: Path, keys: Sequence[str]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._keys = keys
        self._lock = threading.Lock()

    def add(self, call: ModelCall, result: Result, answer: Message) -> None:
        """Store a call, how it was compressed and its answer, in place of the conversation's last record."""
        body, task = call.protocol.to_chat(call.body), call.http.headers.get("X-Acon-Task")
        sent = body["messages"]
        # One item of a protocol may be several chat messages, so the tail is measured in those.
        removed = call.with_history(call.history[: result.kept_from])
        kept_from = len(call.protocol.to_chat(removed.body)["messages"]) if result.kept_from else 0
        answered = max((n for n, message in enumerate(sent, 1) if message["role"] == "assistant"), default=0)
        old, new = self._path(sent[:answered], task), self._path([*sent, answer], task)
        with self._lock:
            earlier = read_record(Trajectory, old) if old.exists() else None
            compactions = list(earlier.compactions) if earlier else []
            # A request that failed at the provider and came again reuses its compaction.
            if result.compacted or kept_from > (compactions[-1].kept_from if compactions else 0):
                compactions.append(Compaction(at=len(sent), kept_from=kept_from, summary=result.note))
            name = earlier.id if earlier else uuid.uuid4().hex[:12]
            logged = {
                "task": task or name,
                "messages": [*sent, answer],
                "tools": body.get("tools") or [],
                "compactions": [compaction.model_dump() for compaction in compactions],
            }
            trajectory = Trajectory(
                id=name,
                compressed=result.messages != call.history or bool(compactions),
                source="serve",
                **json.loads(without_keys(json.dumps(logged).encode(), self._keys)),
            )
            write_record(new, redact_trajectory(trajectory))
            old.unlink(missing_ok=True)

    def _path(self, messages: list[Message], task: str | None) -> Path:
        said = [comparable(message) for message in messages if message.get("role") not in SYSTEM_ROLES]
        return self._folder / f"{digest([task, said], 24)}.json"
