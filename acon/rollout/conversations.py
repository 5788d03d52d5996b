"""Grouping the model calls of one run into conversations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rapidfuzz.fuzz import ratio

from acon.models.reply import Reply
from acon.trajectory.messages import SYSTEM_ROLES, Message, ToolSchema, text_of
from acon.trajectory.protocols.chat_completions import comparable
from acon.trajectory.records import Compaction

ALIKE_PERCENT = 60


@dataclass(eq=False)
class Step:
    """One call of the agent's model."""

    messages: list[Message]
    """What the agent sent."""
    tools: list[ToolSchema]
    parent: "Step | None" = field(repr=False)
    """The call before this one in the same conversation."""
    offered: list[Message]
    """`messages` with the earlier compactions applied."""
    context: list[Message]
    """What the model saw: `offered`, compressed if it had to be."""
    reply: Reply = field(default_factory=lambda: Reply({}))
    compaction: Compaction | None = None
    compressor_replies: Sequence[Reply] = ()
    kept_from: int = 0
    """From here on, `messages` match the end of `context` one for one."""
    depth: int = 1
    """How many calls the conversation has made, this one included."""
    error: str | None = None
    """An overlong request or a cut-off reply. It ends the run, unless this is a single side call."""


def match_parent_call(earlier: Sequence[Step], sent: Sequence[Message], tools: Sequence[ToolSchema]) -> Step:
    """Make the step for a new request, with the compressed context of the earlier call that it continues."""
    for parent in sorted(earlier, key=lambda step: len(step.messages))[::-1]:
        if shared := _continued_from(parent, sent):
            return _extend(parent, shared, sent, tools)
    messages = [dict(message) for message in sent]
    return Step(messages, list(tools), None, messages, messages)


def main_conversation(steps: Sequence[Step]) -> list[Step]:
    """Find the longest chain of calls. The rest are side conversations: titles, judges, sub-agents."""
    last = max(reversed(steps), key=_rank_as_main, default=None)
    if last and _asks_about_parent(last):
        last = last.parent
    chain = []
    while last:
        chain.append(last)
        last = last.parent
    return chain[::-1]


def same_message(one: Message, other: Message) -> bool:
    """Whether two messages have the same role, text and calls."""
    return one == other or comparable(one) == comparable(other)


def _continued_from(parent: Step, sent: Sequence[Message]) -> int:
    """How many messages of `parent` still open `sent`, or 0 if `sent` is another conversation."""
    known = parent.messages
    if len(sent) <= len(known):
        return 0
    shared = start = _system_messages(known)
    while shared < len(known) and same_message(known[shared], sent[shared]):
        shared += 1
    if shared == start:
        return len(known) if start == len(known) and same_message(known[0], sent[0]) else 0
    # An agent may edit its history, say to drop a reminder, but it goes on from the reply that it got.
    answered = (message for message in sent[len(known) - 1 :] if same_message(message, parent.reply.message))
    return shared if shared == len(known) or any(answered) else 0


def _extend(parent: Step, shared: int, sent: Sequence[Message], tools: Sequence[ToolSchema]) -> Step:
    known = parent.messages
    # Steps share their unchanged messages, so that a run's memory grows with its length, not its square.
    messages = [old if old == new else dict(new) for old, new in zip(known, sent, strict=False)]
    messages += map(dict, sent[len(known) :])
    shared = max(shared, parent.kept_from)
    offered = parent.context[: len(parent.context) - (len(known) - shared)] + messages[shared:]
    for position in range(min(_system_messages(known), shared)):
        if messages[position] is not known[position]:
            offered[position] = messages[position]
    schemas = parent.tools if parent.tools == tools else list(tools)
    return Step(
        messages, schemas, parent, offered, offered, kept_from=parent.kept_from, depth=parent.depth + 1
    )


def _system_messages(messages: Sequence[Message]) -> int:
    """How many system messages open a request. Agents rewrite these as they go."""
    roles = (message.get("role") for message in messages)
    return next((n for n, role in enumerate(roles) if role not in SYSTEM_ROLES), len(messages))


def _asks_about_parent(step: Step) -> bool:
    """Whether a last call only asks about the conversation, with no tools or another system prompt."""
    parent = step.parent
    if parent is None or step.messages[-1].get("role") != "user":
        return False
    has_reply = any(message.get("role") == "assistant" for message in step.messages[len(parent.messages) :])
    is_aside = bool(parent.tools) and not step.tools and not has_reply
    return is_aside or ratio(text_of(step.messages[0]), text_of(parent.messages[0])) < ALIKE_PERCENT


def _rank_as_main(step: Step) -> tuple[int, bool, bool, int]:
    return step.depth, bool(step.tools), step.error is None, len(step.messages)
