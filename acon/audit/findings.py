"""What logs show without a model: where tokens go, what is needed later, and what compactions cost."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile, zip_longest
from statistics import median_high, median_low

from acon.audit.fields import FieldUse
from acon.audit.records import (
    Audit,
    Curve,
    Needed,
    Outcomes,
    Part,
    Peak,
    RealCompaction,
    Savings,
    Skipped,
    Unused,
)
from acon.audit.usage import TokensSent, usage_of
from acon.compress.boundaries import boundaries
from acon.compress.calls import changed_files
from acon.evidence.needs import NeedFinder, lost_needs
from acon.evidence.repeats import find_repeats
from acon.logs.read import Reading
from acon.trajectory.messages import actions_of, observations
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request
from acon.workspace.config import DEFAULT_CONTEXT_BUDGET

SAMPLE_RUNS = 200
SAMPLE_TOKENS = 3_000_000
LEAST_ROOM = 500
CURVES = 4
CURVE_POINTS = 300


def audit_logs(reading: Reading, context_budget: int | None = None) -> Audit:
    """Audit logs in one pass. With no budget given, choose one that suits the first runs."""
    runs = ((run, str(reading.path)) for run in reading)
    held, sizes = [], []
    for run, file in runs if context_budget is None else ():
        held.append((run, file))
        opening = takewhile(lambda message: message["role"] != "assistant", run.messages)
        sizes.append((count_request(list(opening), run.tools), count_request(run.messages, run.tools)))
        if len(held) == SAMPLE_RUNS or sum(whole for _, whole in sizes) > SAMPLE_TOKENS:
            break
    totals = _Totals(context_budget or _fitting_budget(sizes))
    for run, file in chain(held, runs):
        totals.add(run, file)
    return totals.result(reading)


def _fitting_budget(sizes: list[tuple[int, int]]) -> int:
    """The default budget, or the middle of a typical run if most never reach the default or begin past it."""
    opening, whole = median_high(first for first, _ in sizes), median_high(last for _, last in sizes)
    suits = opening + LEAST_ROOM <= DEFAULT_CONTEXT_BUDGET < whole
    if suits or whole - opening < 2 * LEAST_ROOM:
        return DEFAULT_CONTEXT_BUDGET
    return round((opening + whole) // 2, -2)


class _Totals:
    """The running totals of an audit, so that no run is held once it has been counted."""

    def __init__(self, context_budget: int) -> None:
        self.budget = context_budget
        self.counts: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self.outcomes: Counter[tuple[bool, bool]] = Counter()
        self.sent: Counter[tuple[str, str]] = Counter()
        self.needed: Counter[tuple[str, str]] = Counter()
        self.examples: dict[tuple[str, str], str] = {}
        self.fields = FieldUse()
        self.peaks: list[int] = []
        self.compactions: list[RealCompaction] = []
        self.curves: list[Curve] = []

    def add(self, run: Trajectory, file: str) -> None:
        results = list(observations(run.messages))
        usage, finder = usage_of(run, results), NeedFinder(run.messages, run.tools)
        # Where an agent makes calls, a fenced block at the end of a reply is only an example.
        calls = sum(len(message.get("tool_calls", ())) for message in run.messages)
        self.counts["tool_calls"] += calls or sum(len(actions_of(message)) for message in run.messages)
        self.counts["changes_files"] += any(any(changed_files(result.call)) for result in results)
        self.counts["maskable"] += usage.maskable
        self.formats[run.source] += 1
        if run.reward is not None:
            self.outcomes[run.compressed, run.succeeded] += 1
        self.sent.update(usage.sent)
        self.fields.add(run.messages, results, usage)
        self.compactions += _real_compactions(run, file, usage, finder)
        requests = usage.requests or usage.context[-1:]
        self.peaks.append(max(requests + [usage.context[compaction.at] for compaction in run.compactions]))
        self._add_curve(run, file, requests)
        self._add_needs(run, finder)

    def _add_curve(self, run: Trajectory, file: str, requests: list[int]) -> None:
        step = len(requests) // CURVE_POINTS + 1
        sizes = [max(requests[start : start + step]) for start in range(0, len(requests), step)]
        self.curves.append(Curve(file=file, task=run.task, requests=len(requests), sizes=sizes))
        self.curves = sorted(self.curves, key=lambda curve: -max(curve.sizes))[:CURVES]

    def _add_needs(self, run: Trajectory, finder: NeedFinder) -> None:
        points = boundaries(run.messages, run.tools, self.budget)
        self.counts["boundaries"] += len(points)
        for point, following in zip_longest(points, points[1:]):
            for need in finder.needs(point.kept_from, point.at, following and following.at):
                key = (need.tool or f"{run.messages[need.source]['role']} messages", need.path)
                self.needed[key] += 1
                self.examples.setdefault(key, need.value)
                self.counts["needs_from_results"] += bool(need.tool)

    def result(self, reading: Reading) -> Audit:
        full, compressed = (
            Outcomes(succeeded=self.outcomes[kind, True], failed=self.outcomes[kind, False])
            for kind in (False, True)
        )
        unused = [Unused(tool=tool, path=path, tokens=sent) for (tool, path), sent in self.fields.unused()]
        unused = [field for field in unused if (field.tool, field.path) not in self.needed]
        return Audit(
            trajectories=len(self.peaks),
            succeeded=full.succeeded + compressed.succeeded,
            failed=full.failed + compressed.failed,
            unlabelled=len(self.peaks) - self.outcomes.total(),
            tool_calls=self.counts["tool_calls"],
            compactions=len(self.compactions),
            skipped=[Skipped(path=path, reason=reason) for path, reason in reading.skipped],
            unmatched_labels=reading.unmatched_labels,
            formats=dict(self.formats.most_common()),
            full=full,
            compressed=compressed,
            tokens_sent=self.sent.total(),
            parts=[Part(part=part, tool=tool, tokens=n) for (part, tool), n in self.sent.most_common() if n],
            peak=Peak(
                median=median_low(self.peaks),
                largest=max(self.peaks),
                over_budget=sum(peak > self.budget for peak in self.peaks),
            ),
            context_budget=self.budget,
            boundaries=self.counts["boundaries"],
            needs=self.needed.total(),
            needed=[
                Needed(source=source, path=path, needs=count, example=self.examples[source, path])
                for (source, path), count in self.needed.most_common()
            ],
            unused=unused,
            savings=Savings(
                masking=self.counts["maskable"],
                needs_from_results=self.counts["needs_from_results"],
                projection=sum(field.tokens for field in unused),
            ),
            real_compactions=sorted(self.compactions, key=lambda one: (-one.tokens_again, -len(one.lost))),
            curves=self.curves,
            preset="coding" if 2 * self.counts["changes_files"] > len(self.peaks) else None,
        )


def _real_compactions(
    run: Trajectory, file: str, usage: TokensSent, finder: NeedFinder
) -> Iterator[RealCompaction]:
    ends = [*(compaction.at for compaction in run.compactions[1:]), None]
    each = zip(run.compactions, ends, usage.compacted, find_repeats(run), strict=False)
    for compaction, until, tokens_after, repeats in each:
        reused = finder.reused(compaction.kept_from, compaction.at, until)
        summary = compaction.summary
        lost = lost_needs(reused, [{"role": "user", "content": summary}]) if summary else []
        yield RealCompaction(
            file=file,
            trajectory=run.id,
            task=run.task,
            at=compaction.at,
            tokens_before=usage.context[compaction.at],
            tokens_after=tokens_after if summary else None,
            summary=summary,
            calls_after=sum(len(actions_of(message)) for message in run.messages[compaction.at : until]),
            reused=len(reused),
            lost=[need.value for need in lost],
            repeats=repeats,
        )
