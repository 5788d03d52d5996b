"""Counting the steps and tokens of a run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from acon.models.usage import Usage
from acon.rollout.conversations import Step
from acon.trajectory.messages import SYSTEM_ROLES, actions_of
from acon.trajectory.tokens import count_message


@dataclass(frozen=True)
class RunStats:
    """What a run would cost by itself, so replies from the journal or a recording count too."""

    steps: int = 0
    """Model calls in the main conversation."""
    repeated_calls: int = 0
    """Tool calls equal to an earlier one."""
    peak_tokens: int = 0
    """The largest context, without the system prompt and tool schemas."""
    dependency: float = 0
    """ACON's measure of attention: the sum over steps of (input + 2 * output) * output / 2."""
    agent: Usage = field(default_factory=Usage)
    compressor: Usage = field(default_factory=Usage)

    @property
    def usage(self) -> Usage:
        """The usage of the agent and the compressor together."""
        return self.agent + self.compressor


def stats_of(main: Sequence[Step], steps: Sequence[Step]) -> RunStats:
    """Measure the `main` conversation. The other `steps` add to tokens and cost only."""
    distinct = {id(message): message for step in main for message in step.context}
    sizes = {key: count_message(m) for key, m in distinct.items() if m.get("role") not in SYSTEM_ROLES}
    inputs = [sum(sizes.get(id(message), 0) for message in step.context) for step in main]
    outputs = [step.reply.completion_tokens for step in main]
    actions = [
        (call.tool, json.dumps(call.arguments, sort_keys=True))
        for step in main
        for call in actions_of(step.reply.message)
    ]
    return RunStats(
        steps=len(main),
        repeated_calls=len(actions) - len(set(actions)),
        peak_tokens=max(inputs, default=0),
        dependency=sum((read + 2 * wrote) * wrote / 2 for read, wrote in zip(inputs, outputs, strict=True)),
        agent=sum((step.reply.usage for step in steps), Usage()),
        compressor=sum((reply.usage for step in steps for reply in step.compressor_replies), Usage()),
    )
