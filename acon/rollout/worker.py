"""The process that agents run in. It uses the standard library alone, so that it starts at once.

It imports the agent once and forks for each run, so every run starts from the same clean state, in a
process group of its own. Each run comes as a socket, whose closing ends the group, even if acon was killed.
"""

import faulthandler
import json
import math
import numbers
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

Job = dict[str, Any]
SHELL_FAILURES = 126
"""From here up, an exit status means that a command was not found, could not start or was killed."""


class AgentError(Exception):
    """A mistake of the agent that is reported by its message alone, with no traceback."""


def as_reward(value: Any) -> float:
    """Convert what an agent returned to a number, or raise AgentError."""
    if hasattr(value, "item"):  # A NumPy or PyTorch scalar.
        value = value.item()
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise AgentError(f"the agent gave {value!r} as its reward. Give a number, 1.0 for success")
    return float(value)


def describe(error: BaseException) -> str:
    """Say how the agent failed, and at which line of its own code."""
    if isinstance(error, AgentError):
        return str(error)
    not_its_own = (__file__, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(not_its_own)]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"the agent crashed{place}: {type(error).__name__}: {error}"


def _chat(job: Job, messages: Any, tools: Any = None, **params: Any) -> Any:
    body = json.dumps({**params, "messages": messages, "tools": tools, "stream": False})
    connection = HTTPConnection("127.0.0.1", job["port"])
    try:
        connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {job['key']}"})
        answer = json.load(connection.getresponse())
    finally:
        connection.close()
    if "error" in answer:
        raise AgentError(answer["error"]["message"])
    return answer["choices"][0]["message"]


def _run_function(function: Callable[..., Any], job: Job) -> float:
    reward = function(job["task"], partial(_chat, job))
    if hasattr(reward, "__await__"):
        import asyncio

        reward = asyncio.run(reward)
    return as_reward(reward)


def _run_command(command: str, check: str | None, job: Job) -> float:
    folder = Path(job["folder"])
    (folder / "task").write_text(json.dumps(job["task"]) + "\n")
    if status := _shell(command, folder):
        raise AgentError(f"the agent exited with status {status}")
    if check:
        if not 0 <= (status := _shell(check, folder)) < SHELL_FAILURES:
            raise AgentError(f"--check could not run, or was killed (status {status})")
        return float(status == 0)
    last = (folder / "output").read_bytes().rstrip().rpartition(b"\n")[2]
    try:
        return as_reward(json.loads(last)["reward"])
    except (ValueError, KeyError, TypeError):
        raise AgentError(
            """the agent's last line was not like {"reward": 1.0}, and there is no --check"""
        ) from None


def _shell(command: str, folder: Path) -> int:
    # Files, not pipes: a process left in the background would hold a pipe open.
    with (folder / "task").open("rb") as task, (folder / "output").open("ab") as output:
        return subprocess.call(command, shell=True, stdin=task, stdout=output)


def _serve_run(run_agent: Callable[[Job], float], channel: socket.socket) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _send(channel, {"pid": os.getpid()})
    job = json.loads(channel.makefile("rb").readline())
    threading.Thread(target=_end_with, args=(channel,), daemon=True).start()
    log = os.open(Path(job["folder"], "log"), os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    os.environ.update(job["environment"])
    try:
        outcome: dict[str, Any] = {"reward": run_agent(job)}
    except BaseException as error:
        outcome = {"error": describe(error)}
    _send(channel, outcome)
    _end_with(channel)


def _end_with(channel: socket.socket) -> None:
    try:
        channel.recv(1)
    finally:
        os.killpg(0, signal.SIGKILL)


def _send(channel: socket.socket, data: dict[str, Any]) -> None:
    channel.sendall(json.dumps(data).encode() + b"\n")


def _load(agent: dict[str, Any]) -> Callable[[Job], float]:
    if agent["command"]:
        return partial(_run_command, agent["command"], agent["check"])
    module, colon, name = agent["function"].rpartition(":")
    if not colon:
        raise ValueError("the name has no colon")
    sys.path.insert(0, str(Path.cwd()))
    function = resolve_name(f"{module.removesuffix('.py').removeprefix('./').replace('/', '.')}:{name}")
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return partial(_run_function, function)


def _main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    agent = json.loads(sys.argv.pop())
    del sys.argv[1:]
    try:
        run_agent = _load(agent)
    except BaseException as error:
        _send(control, {"error": f"{type(error).__name__}: {error}"})
        return
    _send(control, {})
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for descriptors in iter(lambda: socket.recv_fds(control, 1, 1)[1], []):
        with socket.socket(fileno=descriptors[0]) as channel:
            channel.set_inheritable(False)
            if os.fork() == 0:
                try:
                    control.close()
                    _serve_run(run_agent, channel)
                finally:
                    os._exit(1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _main()
