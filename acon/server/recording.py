"""Storing the conversations that pass through the proxy, as logs for `acon collect`."""

import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

from acon.compress.result import Result
from acon.files import digest, read_record, write_record
from acon.server.app import ModelCall
from acon.server.known_keys import safe_to_store
from acon.trajectory.messages import SYSTEM_ROLES, Message
from acon.trajectory.protocols.chat_completions import comparable
from acon.trajectory.records import Compaction, Trajectory

MIN_CLIENT_KEY_CHARACTERS = 16
"""Clients that need no key send a word such as `anything`, which must stay in the text."""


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
            trajectory = Trajectory(
                id=earlier.id if earlier else uuid.uuid4().hex[:12],
                # With no task, `collect` derives one from the request, so that its reruns are one task.
                task=task or "",
                messages=[*sent, answer],
                tools=body.get("tools") or [],
                compactions=compactions,
                compressed=result.messages != call.history or bool(compactions),
                source="serve",
            )
            client_keys = [call.key] if len(call.key) >= MIN_CLIENT_KEY_CHARACTERS else []
            write_record(new, safe_to_store(trajectory, [*self._keys, *client_keys]))
            old.unlink(missing_ok=True)

    def _path(self, messages: list[Message], task: str | None) -> Path:
        said = [comparable(message) for message in messages if message.get("role") not in SYSTEM_ROLES]
        return self._folder / f"{digest([task, said], 24)}.json"
