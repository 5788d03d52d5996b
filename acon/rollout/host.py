"""Running an agent in child processes of this machine."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from acon.errors import AconError
from acon.models.reply import Backend, Reply, Request
from acon.rollout import worker
from acon.rollout.agents import AgentSpec, RunEnded, RunError, Task
from acon.rollout.keys import environment_without
from acon.server.app import ApiError
from acon.server.gateway import Gateway
from acon.trajectory.redact import redact

POLL_SECONDS = 0.05
OUTPUT_TAIL_BYTES = 64_000


class Host:
    """Starts the worker process and the gateway. The agent does not get the variables in `withheld`."""

    def __init__(self, agent: AgentSpec, withheld: Collection[str], timeout: float) -> None:
        if not Path(agent.directory).is_dir():
            raise AconError(
                f"The agent's folder {agent.directory} is not there. Run `acon collect` from its new place."
            )
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._worker = subprocess.Popen(
                [sys.executable, "-P", worker.__file__, str(theirs.fileno()), agent.model_dump_json()],
                cwd=agent.directory,
                # A fixed hash seed keeps the order of sets, so that a fork repeats its recording.
                env={"PYTHONHASHSEED": "0", **environment_without(withheld)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._groups.add(self._worker.pid)
        self._gateway = Gateway()
        try:
            self._await_import(agent, time.monotonic() + max(timeout, 60))
        except BaseException:
            self.close()
            raise

    def run(self, task: Task, complete: Backend, is_over: Callable[[], bool]) -> float:
        """Run one task and return its reward. `complete` answers its model calls. Raises RunError."""

        def answer(request: Request) -> Reply:
            try:
                return complete(request)
            except RunEnded as ended:
                # Clients do not retry this status.
                raise ApiError(400, f"acon ended this run: {ended}") from None

        with (
            tempfile.TemporaryDirectory(prefix="acon-", ignore_cleanup_errors=True) as folder,
            self._gateway.opened(answer) as key,
            self._process(is_over) as channel,
        ):
            job = {"task": task, "folder": folder, "port": self._gateway.port, "key": key}
            job["environment"] = self._environment(key, Path(folder, "work"))
            with suppress(ConnectionError):
                channel.sendall(json.dumps(job).encode() + b"\n")
            outcome = _receive(channel, is_over)
            if "error" in outcome:
                raise RunError(f"{outcome['error']}{_end_of_output(Path(folder))}")
            return float(outcome["reward"])

    def close(self) -> None:
        """Kill every process of the agent, and stop the gateway."""
        with self._lock:
            self._control.close()
            for group in self._groups:
                _kill(group)
            self._groups.clear()
        self._worker.wait()
        self._gateway.close()

    def _await_import(self, agent: AgentSpec, deadline: float) -> None:
        if error := _receive(self._control, lambda: time.monotonic() > deadline).get("error"):
            raise AconError(
                f"Cannot import the agent {agent.function} from {Path(agent.directory).resolve()}: "
                f"{redact(error).rstrip('.')}. Name it as MODULE:FUNCTION, install what it needs beside "
                "acon, and make model clients inside the function. Or use --run."
            )

    def _environment(self, key: str, scratch: Path) -> dict[str, str]:
        scratch.mkdir()
        # A proxy named in the environment could not reach this machine's loopback.
        unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = f"{unproxied},127.0.0.1" if unproxied else "127.0.0.1"
        return {
            "OPENAI_BASE_URL": self._gateway.url,
            "OPENAI_API_BASE": self._gateway.url,
            "OPENAI_API_KEY": key,
            "ACON_RUN_DIR": str(scratch),
            "NO_PROXY": direct,
            "no_proxy": direct,
        }

    @contextmanager
    def _process(self, is_over: Callable[[], bool]) -> Iterator[socket.socket]:
        """Start a process and yield a socket to it. Its whole group is killed when the block ends."""
        channel, theirs = socket.socketpair()
        with channel:
            with theirs, self._lock:
                try:
                    socket.send_fds(self._control, [b"."], [theirs.fileno()])
                except OSError:
                    raise AconError("The process that starts the agent has ended. Run this again.") from None
            started = _receive(channel, is_over)
            if "error" in started:
                raise RunError(started["error"])
            with self._lock:
                self._groups.add(started["pid"])
            try:
                yield channel
            finally:
                with self._lock:
                    self._groups.discard(started["pid"])
                _kill(started["pid"])


def _receive(channel: socket.socket, is_over: Callable[[], bool]) -> dict[str, Any]:
    waiting = select.poll()
    waiting.register(channel, select.POLLIN)
    while not waiting.poll(POLL_SECONDS * 1000):
        if is_over():
            return {"error": "it did not finish in time"}
    try:
        with channel.makefile("rb") as file:
            return dict(json.loads(file.readline()))
    except (ValueError, OSError):
        return {"error": "the agent's process died"}


def _end_of_output(folder: Path) -> str:
    """Quote the end of what the agent wrote to standard error, or else to standard output."""
    for path in (folder / "log", folder / "output"):
        if path.exists() and (size := path.stat().st_size):
            with path.open("rb") as file:
                file.seek(max(0, size - OUTPUT_TAIL_BYTES))
                # Redacted before it is cut, since an earlier line may be what marks a credential.
                lines = redact(file.read().decode(errors="replace")).strip().splitlines()
            return f". Its output ended: {' | '.join(map(str.strip, lines[-3:]))}"
    return ""


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
