"""Answering the model calls of one run: compressing them, recording them, and replaying them in a fork."""

import threading
import time
from copy import deepcopy

from acon.compress.compressor import Compressor
from acon.models.model import Model
from acon.models.reply import ModelError, Reply, Request, reply_limit
from acon.rollout.agents import RunEnded, RunError
from acon.rollout.conversations import Step, match_parent_call
from acon.rollout.forks import RecordedReplies
from acon.rollout.runs import Fork
from acon.server.strategies import check_strategy
from acon.trajectory.messages import Message
from acon.trajectory.records import Compaction


class Recorder:
    """Stands between one run and its model. The agent may call from several threads at once."""

    def __init__(
        self, model: Model, compressor: Compressor | None, sample: str, fork: Fork | None, timeout: float
    ) -> None:
        self._model = model
        self._compressor = None
        if compressor and not fork:
            check_strategy(compressor.settings)
            # A copy, since a summary that was cached in another run would be missing from this one's usage.
            self._compressor = Compressor(
                compressor.playbook, compressor.model, compressor.context_budget, compressor.settings
            )
        self._sample = sample
        self._recorded = RecordedReplies(fork) if fork else None
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._lock = threading.RLock()
        self._asked: list[list[Message]] = []
        self.steps: list[Step] = []
        self.failure: Exception | None = None
        """The first thing that went wrong. It counts even if the agent catches it."""

    @property
    def reached_boundary(self) -> bool:
        """False while a fork is still being answered from its recording."""
        return self._recorded is None or self._recorded.reached_boundary

    def fail(self, failure: Exception) -> None:
        """End the run with this failure, unless it already has one."""
        with self._lock:
            self.failure = self.failure or failure

    def is_over(self) -> bool:
        """Whether the run has failed or timed out."""
        if time.monotonic() > self._deadline:
            self.fail(RunError(f"the run timed out after {self._timeout:g} s ([rollout] timeout)"))
        return self.failure is not None

    def complete(self, request: Request) -> Reply:
        """Answer one model call. Raises RunEnded if the call fails or the run is over."""
        if not self.is_over():
            try:
                return self._complete(request)
            except ModelError as error:
                self.fail(RunError(str(error)))
            except Exception as error:
                self.fail(error)
        raise RunEnded(str(self.failure))

    def chat(self, messages: list[Message], tools: object = None, **params: object) -> Message:
        """The `chat` function of an agent that runs in this process."""
        return deepcopy(self.complete({**params, "messages": messages, "tools": tools}).message)

    def _complete(self, request: Request) -> Reply:
        params = dict(request)
        with self._lock:
            step = match_parent_call(self.steps, params.pop("messages"), params.pop("tools", None) or [])
            replayed = self._recorded and not self.reached_boundary and self._recorded.restore(step)
        if step.parent and step.parent.error:
            raise RunError(step.parent.error)
        if self._compressor:
            self._compress(self._compressor, step)
        with self._lock:
            # Without this the journal would give an agent that asks again the answer it just rejected.
            repeats = self._asked.count(step.context)
            self._asked.append(step.context)
        if not replayed:
            sample = f"{self._sample}#{repeats}" if repeats else self._sample
            step.reply = self._model.complete(step.context, sample=sample, tools=step.tools or None, **params)
        with self._lock:
            self.steps.append(step)
        if step.reply.finish == "length":
            step.error = "the model's reply was cut off at its token limit"
            if step.parent or not reply_limit(params):
                raise RunError(step.error)
        return step.reply

    def _compress(self, compressor: Compressor, step: Step) -> None:
        result = compressor.compress(step.offered, step.tools or None, sample=self._sample)
        if not result.ok:
            step.error = f"the context could not be compressed: {result.reason}"
            if step.parent or not self.steps or result.status != "over_budget":
                raise RunError(step.error)
        step.context, step.compressor_replies = result.messages, result.replies
        # A request that is sent again reuses its compaction, and only `kept_from` shows that.
        if result.compacted or result.kept_from:
            at = len(step.messages)
            step.kept_from = max(step.kept_from, at - (len(step.offered) - result.kept_from))
            step.compaction = Compaction(at=at, kept_from=step.kept_from, summary=result.note)
