"""The boundaries of a log at which facts are scored, and each one as a case that needs no log."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from acon.compress.boundaries import Boundary, boundaries
from acon.compress.cut import MOST_NOTE
from acon.compress.settings import Share
from acon.evidence.excerpts import goal_of
from acon.evidence.facts.records import Findings
from acon.evidence.needs import Need, NeedFinder
from acon.files import FORMAT, Record, digest
from acon.trajectory.messages import Message
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request, count_text
from acon.workspace.config import Config

ENOUGH_LATER_MESSAGES = 20
"""A boundary with fewer messages after it shows few facts, so it is taken last."""
MOST_LATER_MESSAGES = 200


class FactCase(Record):
    """One boundary with all that it takes to score a note there."""

    format: int = FORMAT
    id: str
    task: str
    trajectory: str
    at: int
    """The boundary's place in its trajectory."""
    goal: str
    head: list[Message]
    span: list[Message]
    tail: list[Message]
    context_budget: int
    note_share: Share
    later_requests: int
    """How many requests would carry the note, up to the next boundary."""
    logged_summary: str | None = None
    findings: Findings
    needs: list[Need] = []

    @property
    def messages(self) -> list[Message]:
        return [*self.head, *self.span, *self.tail]

    @property
    def boundary(self) -> Boundary:
        return Boundary(len(self.messages), len(self.head) + len(self.span))


@dataclass(frozen=True)
class Span:
    """`run.messages[start:kept_from]` is summarized at `at`, and the run goes on to `until`."""

    run: Trajectory
    start: int
    kept_from: int
    at: int
    until: int
    next_boundary: int
    context_budget: int
    note_share: float
    logged_summary: str | None = None
    earlier_summary: str | None = None
    """What the agent's own compressor had to carry on at a logged boundary, besides the span."""

    @cached_property
    def id(self) -> str:
        return digest([self.run.id, self.start, self.kept_from, self.at, self.until], 12)

    @cached_property
    def tokens(self) -> int:
        return count_request(self.run.messages[self.start : self.kept_from])

    def as_case(self, findings: Findings, finder: NeedFinder) -> FactCase:
        """Cut the boundary out of its run."""
        messages = self.run.messages
        # After a real compaction, what the agent had to fetch again was needed too.
        find = finder.reused if self.logged_summary else finder.needs
        earlier = [{"role": "assistant", "content": self.earlier_summary}] if self.earlier_summary else []
        return FactCase(
            id=self.id,
            task=self.run.task,
            trajectory=self.run.id,
            at=self.at,
            goal=goal_of(messages[: self.at]),
            head=_head(self.run),
            span=[*earlier, *messages[self.start : self.kept_from]],
            tail=messages[self.kept_from : self.at],
            context_budget=self.context_budget,
            note_share=self.note_share,
            later_requests=sum(m["role"] == "assistant" for m in messages[self.at : self.next_boundary]),
            logged_summary=self.logged_summary,
            findings=findings,
            needs=[n for n in find(self.kept_from, self.at, self.next_boundary) if n.source >= self.start],
        )


def tuning_spans(run: Trajectory, config: Config) -> list[Span]:
    """Cut a log at a budget that is small enough to give many boundaries, and take a fair sample of them.

    Notes keep the share of their span that they would have at the workspace's own budget.
    """
    head, tools = _head(run), count_request([], run.tools)
    budget = min(config.context_budget - tools, count_request(head) + config.collect.span_tokens)
    usual_span = config.context_budget * (1 - config.compress.tail_share)
    share = min(config.compress.note_share, MOST_NOTE / usual_span)
    spans = []
    for first, end in _stretches(run, len(head)):
        shift = first - len(head)
        points = boundaries([*head, *run.messages[first:end]], None, budget, config.compress)
        starts = [first, *(point.kept_from + shift for point in points)]
        ends = [*(point.at + shift for point in points[1:]), end]
        for point, start, following in zip(points, starts, ends, strict=False):
            at, kept_from = point.at + shift, point.kept_from + shift
            if kept_from > start:
                until = min(end, at + MOST_LATER_MESSAGES)
                spans.append(Span(run, start, kept_from, at, until, following, budget, share))
    return sorted(spans, key=lambda s: (s.until - s.at < ENOUGH_LATER_MESSAGES, digest([run.id, s.at])))


def logged_spans(run: Trajectory, config: Config) -> list[Span]:
    """List the compactions whose summary is in the log. Other notes get as much room as that summary took."""
    spans, earlier, head = [], None, _head(run)
    stretches = list(_stretches(run, len(head)))
    for compaction, (start, at), (_, end) in zip(run.compactions, stretches, stretches[1:], strict=False):
        kept_from, summary = compaction.kept_from, compaction.summary
        if summary and start < kept_from and any(m["role"] == "assistant" for m in run.messages[at:end]):
            removed = count_request(run.messages[start:kept_from]) + count_text(earlier or "")
            budget = count_request([*head, *run.messages[kept_from:at]]) + removed
            until, share = min(end, at + MOST_LATER_MESSAGES), min(count_text(summary) / removed, 0.5)
            spans.append(Span(run, start, kept_from, at, until, until, budget, share, summary, earlier))
        earlier = summary
    return spans


def _head(run: Trajectory) -> list[Message]:
    return list(takewhile(lambda message: message["role"] != "assistant", run.messages))


def _stretches(run: Trajectory, head: int) -> Iterator[tuple[int, int]]:
    """Give the parts of a run between its own compactions. Within one, the agent saw every message."""
    starts = [head, *(max(compaction.kept_from, head) for compaction in run.compactions)]
    return zip(starts, [*(compaction.at for compaction in run.compactions), len(run.messages)], strict=True)
