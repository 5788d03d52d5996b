"""How often each message of a run was sent to the model, given the compactions that really happened."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from acon.trajectory.messages import Observation
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message, count_request, count_text

UNMASKED_REPLIES = 5
MASK_TOKENS = 10
SYSTEM, SCHEMAS, SUMMARIES = "system", "tool schemas", "summaries"


@dataclass
class TokensSent:
    """How many tokens one run's requests held, by request, by message and by part of the context."""

    sizes: list[int]
    """The tokens of each message."""
    times_sent: list[int]
    context: list[int]
    """The size of the context with none of the messages, with one, and so on, before any compaction there."""
    compacted: list[int]
    """The size of the context just after each compaction."""
    requests: list[int]
    sent: Counter[tuple[str, str]]
    """Tokens over all requests, by part and, for results, by tool."""
    maskable: int
    """Those of results that were more than `UNMASKED_REPLIES` replies old when they were sent."""


def usage_of(run: Trajectory, results: list[Observation]) -> TokensSent:
    """Rebuild the size of each request of a run. `results` are its tool results, from `observations`."""
    sizes = [count_message(message) for message in run.messages]
    parts = [(SYSTEM if m["role"] == "developer" else m["role"], "") for m in run.messages]
    for result in results:
        parts[result.position] = ("results", result.call.tool)
    replies = list(accumulate((m["role"] == "assistant" for m in run.messages), initial=0))
    schemas = count_request([], run.tools)
    usage = TokensSent(sizes, [], [], [], [], Counter({(SCHEMAS, ""): schemas * replies[-1]}), 0)
    removed_at = [len(sizes)] * len(sizes)
    compactions = run.compactions[::-1]
    size, summary, start = schemas, 0, 0
    for position in range(len(sizes) + 1):
        usage.context.append(size)
        while compactions and compactions[-1].at == position:
            compaction = compactions.pop()
            for old in range(start, compaction.kept_from):
                if parts[old][0] != SYSTEM:
                    removed_at[old], size = position, size - sizes[old]
            written = count_text(compaction.summary) if compaction.summary else 0
            size, summary, start = size - summary + written, written, max(start, compaction.kept_from)
            usage.compacted.append(size)
        if position < len(sizes):
            if parts[position][0] == "assistant":
                usage.requests.append(size)
                usage.sent[SUMMARIES, ""] += summary
            size += sizes[position]
    for position, (part, tokens) in enumerate(zip(parts, sizes, strict=True)):
        times = replies[removed_at[position]] - replies[position + 1]
        usage.times_sent.append(times)
        usage.sent[part] += tokens * times
        if part[0] == "results":
            usage.maskable += max(tokens - MASK_TOKENS, 0) * max(times - UNMASKED_REPLIES, 0)
    return usage
