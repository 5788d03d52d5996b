"""The sentences of an audit, which the terminal and the page share."""

from pathlib import Path

from acon.audit.records import Audit, Curve, RealCompaction
from acon.audit.usage import UNMASKED_REPLIES
from acon.wording import counted

MAX_TASK_CHARS = 11


def amount(tokens: int) -> str:
    """A rounded count, such as `3.1k`."""
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 1000)):
        if tokens >= size:
            return f"{tokens / size:.{0 if tokens >= 10 * size else 1}f}{unit}"
    return str(tokens)


def share(part: int, whole: int) -> str:
    """A percentage, which is never rounded down to 0%."""
    return "<1%" if 0 < 100 * part < whole else f"{part / (whole or 1):.0%}"


def short(text: str, width: int) -> str:
    """Text cut to one line of `width` characters. A path keeps its end, and anything else its start."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    if "/" in text and " " not in text:
        end = text[3 - width :]
        return f"...{end[max(end.find('/'), 0) :]}"
    return f"{text[: width - 3]}..."


def overview(audit: Audit) -> str:
    """How many trajectories and tool calls were read, and their outcomes."""
    formats = ", ".join(audit.formats) if len(audit.formats) < 4 else f"{len(audit.formats)} formats"
    counts = {"succeeded": audit.succeeded, "failed": audit.failed, "unlabelled": audit.unlabelled}
    outcomes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    runs = counted(audit.trajectories, "trajectory", "trajectories")
    return f"{runs} ({formats}) with {counted(audit.tool_calls, 'tool call')}: {outcomes}."


def by_kind(audit: Audit) -> str:
    """The successes of full and of compressed runs. They are not compared, since their tasks may differ."""
    kinds = {"with full context": audit.full, "compressed": audit.compressed}
    if not all(kind.succeeded + kind.failed for kind in kinds.values()):
        return ""
    rates = (f"{kind.succeeded:,} of {kind.succeeded + kind.failed:,} {name}" for name, kind in kinds.items())
    return f"Succeeded: {', '.join(rates)}."


def verdict(audit: Audit) -> str:
    """The headline: what real compactions cost, or how many there would be at the budget."""
    budget = f"a budget of {audit.context_budget:,} tokens"
    if real := audit.real_compactions:
        after = f"After {counted(len(real), 'real compaction')}, the agent fetched"
        tokens = amount(sum(one.tokens_again for one in real))
        if fetched := sum(len(one.fetched) for one in real):
            return f"{after} {counted(fetched, 'result')} again ({tokens} tokens)."
        return f"{after} nothing again."
    if audit.boundaries:
        return f"The logs record no compaction. At {budget} there would be {audit.boundaries:,}."
    if audit.peak.over_budget:
        return f"The logs record no compaction, and {budget} leaves nothing to compress."
    return f"The logs record no compaction, and every run fits {budget}."


def run_name(run: RealCompaction | Curve) -> str:
    """The run's file name, with its task id where that helps to find it."""
    name = Path(run.file).name
    # A task without an id of its own is a digest, which tells a person nothing.
    if run.task in name or len(run.task) > MAX_TASK_CHARS:
        return short(name, 60)
    return f"{short(name, 30)}, task {run.task}"


def whereabouts(one: RealCompaction) -> str:
    """Where a compaction happened, and the size of the context before and after."""
    after = "" if one.tokens_after is None else f" to {amount(one.tokens_after)}"
    return f"{run_name(one)}, message {one.at:,}: from {amount(one.tokens_before)} tokens{after}"


def losses(one: RealCompaction) -> str:
    """How many of the values used later are missing from a compaction's summary."""
    if one.summary is None:
        return "The log does not hold the summary."
    if not one.reused:
        return "No earlier value was used afterwards."
    values = f"{counted(one.reused, 'earlier value')} used afterwards"
    if not one.lost:
        return f"The summary lacks none of {values}."
    return f"The summary lacks {len(one.lost):,} of {values}:"


def repeated(one: RealCompaction) -> str:
    """How many calls after a compaction repeated earlier work."""
    if not one.calls_after:
        return "The agent made no call afterwards."
    fetched = f"{len(one.fetched):,} fetched again what it removed"
    tokens = f" ({amount(one.tokens_again)} tokens)" if one.fetched else ""
    redone = f", and {len(one.redone):,} redid an earlier call" if one.redone else ""
    return f"Of the next {counted(one.calls_after, 'call')}, {fetched}{tokens}{redone}."


def main_parts(audit: Audit, tools: int) -> list[tuple[str, int]]:
    """The tokens of each part. The results of all but the largest `tools` tools are added together."""
    minor = {part.tool: part.tokens for part in [part for part in audit.parts if part.tool][tools:]}
    rows = [(short(part.name, 44), part.tokens) for part in audit.parts if part.tool not in minor]
    rest = (f"results of {counted(len(minor), 'other tool')}", sum(minor.values()))
    return [*rows, rest] if minor else rows


def needs(audit: Audit) -> str:
    """How many exact values would be needed across the boundaries at the budget."""
    boundaries = counted(audit.boundaries, "boundary", "boundaries")
    values = counted(audit.needs, "exact value")
    return f"At a budget of {audit.context_budget:,} tokens, {values} would have to survive {boundaries}."


def savings(audit: Audit) -> list[str]:
    """What masking and projection would save."""
    saved, total = audit.savings, audit.tokens_sent
    masking = (
        f"Masking results older than {UNMASKED_REPLIES} replies would save {share(saved.masking, total)}."
    )
    if saved.masking and saved.needs_from_results:
        masking += f" {share(saved.needs_from_results, audit.needs)} of needs come from results."
    projection = f"would save {share(saved.projection, total)}" if audit.unused else "finds nothing to drop"
    return [masking, f"Projection, which drops unused JSON fields, {projection}."]


def unmatched(audit: Audit) -> str:
    """The labels that matched no run, or nothing."""
    if not (names := audit.unmatched_labels):
        return ""
    shown = ", ".join(short(name, 40) for name in names[:3])
    return f"{counted(len(names), 'label')} matched nothing: {shown}{', ...' if len(names) > 3 else '.'}"
