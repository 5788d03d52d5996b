"""Answering a restarted agent from a recording, for as long as it takes the same steps."""

import json
import re
from functools import cached_property

from acon.rollout.agents import RunError
from acon.rollout.conversations import Step, main_conversation, same_message
from acon.rollout.runs import Fork
from acon.trajectory.messages import Message, actions_of, render

# Values that differ between two runs that are otherwise the same. Every repeat is bounded.
VOLATILE = re.compile(
    r"""( (?<!\d)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)?
    | (?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?
    | (?<![\d.])1[6-9]\d{8}(?:\d{3}|\.\d{1,9})?(?!\d)
    | (?<![\w.])\d{1,9}(?:\.\d{1,20})?(?=\ ?(?:[nµum]?s|secs?|seconds)\b)
    | (?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
    | (?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])
    | (?<=\ at\ )0x[0-9a-f]{6,16}
    | (?<=\bpid[ =:])\d{1,8}
    | acon-\w{8}(?=/work)
    | (?:/tmp|/var/folders/[\w+-]{1,40}/[\w+-]{1,40}/T)/[\w.-]{1,80} )""",
    re.VERBOSE | re.IGNORECASE,
)
NOT_REPEATED = "the agent did not retrace its steps"


class RecordedReplies:
    """Matches the calls of a forked run to those of its recording, up to the boundary."""

    def __init__(self, fork: Fork) -> None:
        self._fork = fork
        main = main_conversation(fork.recording.steps)
        self._boundary = [step for step in main if step.compaction][fork.boundary]
        later = set(main[self._boundary.depth :])
        # Side conversations may run in parallel, so requests need not come in the recorded order.
        self._unused = [step for step in fork.recording.steps if step not in later]
        self.reached_boundary = False

    def restore(self, step: Step) -> bool:
        """Give `step` its recorded context. True if it has its reply too, False at the boundary."""
        recorded = next((old for old in self._unused if self._matches(old, step)), None)
        if recorded is None:
            raise RunError(
                f"{NOT_REPEATED}: its request of {len(step.messages)} messages is not in the recording"
            )
        self._unused.remove(recorded)
        step.offered = step.context = recorded.offered
        self.reached_boundary = recorded is self._boundary
        if not self.reached_boundary or self._fork.with_summary:
            step.context, step.kept_from = recorded.context, recorded.kept_from
            step.compaction, step.compressor_replies = recorded.compaction, recorded.compressor_replies
        if not self.reached_boundary:
            step.reply = recorded.reply
        return not self.reached_boundary

    def _matches(self, recorded: Step, step: Step) -> bool:
        return len(recorded.messages) == len(step.messages) and all(
            same_message(old, new) or self._differs_harmlessly(old, new)
            for old, new in zip(recorded.messages, step.messages, strict=True)
        )

    def _differs_harmlessly(self, old: Message, new: Message) -> bool:
        before, after = VOLATILE.split(render(old)), VOLATILE.split(render(new))
        if old.get("role") != new.get("role") or before[::2] != after[::2]:
            return False
        # A value that the model acted on is state: the recorded context would point at the wrong thing.
        changed = (was for was, now in zip(before[1::2], after[1::2], strict=True) if was != now)
        return not any(len(value) > 7 and value in self._actions for value in changed)

    @cached_property
    def _actions(self) -> str:
        steps = self._fork.recording.steps
        return json.dumps([call.arguments for step in steps for call in actions_of(step.reply.message)])
