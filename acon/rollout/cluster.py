"""Running an agent on the nodes of a Ray cluster, while its model calls still come back to this process."""

import os
import queue
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from acon.errors import AconError
from acon.models.reply import Backend, Reply, Request
from acon.parallel import in_background
from acon.rollout.agents import AgentSpec, RunEnded, RunError, Task
from acon.rollout.host import POLL_SECONDS, Host

CLOSE_SECONDS = 5


class Node:
    """The Ray actor that runs agents on one machine. It cannot call acon, so acon asks it for events."""

    def __init__(self) -> None:
        self._events: dict[str, queue.SimpleQueue[Any]] = {}
        self._answers: dict[str, Future[Reply | RunEnded]] = {}

    def open(self, agent: AgentSpec, withheld: list[str], timeout: float) -> str | None:
        """Load the agent, and return the error if that fails."""
        try:
            self._host = Host(agent, withheld, timeout)
        except AconError as error:
            return str(error)
        return None

    def start(self, run: str, task: Task) -> None:
        """Start a run in the background."""
        events = self._events[run] = queue.SimpleQueue()

        def relay(request: Request) -> Reply:
            call = secrets.token_hex(8)
            waiting = self._answers[call] = Future()
            events.put((call, request))
            if isinstance(answer := waiting.result(), RunEnded):
                raise answer
            return answer

        def run_agent() -> None:
            try:
                events.put(self._host.run(task, relay, lambda: run not in self._events))
            except Exception as error:
                events.put(str(error))

        in_background(run_agent)

    def next_event(self, run: str) -> tuple[str, Request] | float | str:
        """Wait for the run's next model call, its reward or its error."""
        event: tuple[str, Request] | float | str = self._events[run].get()
        return event

    def answer(self, call: str, reply: Reply | str) -> None:
        """Answer a model call with its reply, or with the reason why the run has ended."""
        self._answers.pop(call).set_result(RunEnded(reply) if isinstance(reply, str) else reply)

    def stop(self, run: str) -> None:
        """End a run."""
        self._events.pop(run, None)

    def close(self) -> None:
        """End every process of the agent."""
        self._host.close()


class Cluster:
    """Does what `Host` does, on the Ray node that is least busy."""

    def __init__(
        self, agent: AgentSpec, withheld: list[str], timeout: float, address: str, runs: int
    ) -> None:
        self._ray = ray = _connect(address)
        agent = agent.model_copy(update={"directory": str(Path(agent.directory).resolve())})
        # Each run keeps one thread waiting for events, and needs another for answers.
        actor = ray.remote(num_cpus=0, max_concurrency=2 * runs + 2)(Node)
        pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        self._cpus = {
            actor.options(scheduling_strategy=pinned(node["NodeID"], soft=False)).remote(): cpus
            for node in ray.nodes()
            if node["Alive"] and (cpus := node["Resources"].get("CPU"))
        }
        self._load: Counter[Any] = Counter()
        self._lock = threading.Lock()
        try:
            opened = [node.open.remote(agent, [*withheld, "RAY_AUTH_TOKEN"], timeout) for node in self._cpus]
            error = next(filter(None, ray.get(opened)), None)
        except ray.exceptions.RayError as failure:
            error = f"Cannot start on a Ray node: {_last_line(failure)}. Install acon on every node."
        if error:
            self.close()
            raise AconError(error)

    def run(self, task: Task, complete: Backend, is_over: Callable[[], bool]) -> float:
        with self._lock:
            if not self._cpus:
                raise AconError("The Ray cluster has no live node with a CPU. Add one, and run this again.")
            node = min(self._cpus, key=lambda node: (self._load[node] + 1) / self._cpus[node])
            self._load[node] += 1
        run = secrets.token_hex(8)
        try:
            self._ray.get(node.start.remote(run, task))
            return self._answer_calls(node, run, complete, is_over)
        except self._ray.exceptions.RayActorError as error:
            with self._lock:
                self._cpus.pop(node, None)
            raise RunError(f"its Ray node was lost: {_last_line(error)}") from None
        finally:
            node.stop.remote(run)
            with self._lock:
                self._load[node] -= 1

    def close(self) -> None:
        for node in list(self._cpus):
            with suppress(self._ray.exceptions.RayError):
                self._ray.get(node.close.remote(), timeout=CLOSE_SECONDS)
            self._ray.kill(node)

    def _answer_calls(self, node: Any, run: str, complete: Backend, is_over: Callable[[], bool]) -> float:
        def answer(call: str, request: Request) -> None:
            try:
                node.answer.remote(call, complete(request))
            except RunEnded as ended:
                node.answer.remote(call, str(ended))

        while True:
            coming = node.next_event.remote(run)
            while not self._ray.wait([coming], timeout=POLL_SECONDS)[0]:
                if is_over():
                    raise RunEnded
            event = self._ray.get(coming)
            if isinstance(event, str):
                raise RunError(event)
            if isinstance(event, float):
                return event
            in_background(partial(answer, *event))


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, the first setting is what keeps every Ray process on loopback.
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_MODE="token")
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    try:
        import ray
    except ImportError:
        raise AconError("[rollout] ray needs Ray: pip install 'acon-playbook[ray]'.") from None
    if ray.is_initialized():
        return ray
    quiet = {"log_to_driver": False, "logging_level": "error"}
    if address == "local":
        # With the dashboard and usage statistics off, Ray still starts a process that probes cloud metadata
        # addresses, and has no setting against it. Looking for TPUs can probe them too.
        with (
            patch("ray._private.node.Node.start_api_server"),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        ):
            ray.init("local", include_dashboard=False, num_gpus=0, resources={"TPU": 0}, **quiet)
        return ray
    try:
        ray.init(address, **quiet)
    except (ConnectionError, ValueError, ImportError) as error:
        raise AconError(f"Cannot reach Ray at {address}: {_last_line(error)}. Check [rollout] ray.") from None
    return ray


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".")
