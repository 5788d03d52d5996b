"""The findings of an audit, which are also what `acon audit --json` prints."""

from acon.evidence.repeats import Repeat
from acon.files import FORMAT, Record


class Skipped(Record):
    path: str
    reason: str


class Outcomes(Record):
    succeeded: int
    failed: int


class Part(Record):
    part: str
    tool: str
    tokens: int

    @property
    def name(self) -> str:
        return f"results of {self.tool}" if self.tool else self.part


class Peak(Record):
    median: int
    largest: int
    over_budget: int


class Needed(Record):
    source: str
    """A tool, or the messages of a role."""
    path: str
    needs: int
    example: str


class Unused(Record):
    tool: str
    path: str
    tokens: int


class Savings(Record):
    masking: int
    needs_from_results: int
    projection: int


class RealCompaction(Record):
    file: str
    trajectory: str
    task: str
    at: int
    tokens_before: int
    tokens_after: int | None
    summary: str | None
    calls_after: int
    reused: int
    """How many values from the removed turns the agent used before the next compaction."""
    lost: list[str]
    """Those of them that the summary lacks. Empty where the log holds no summary."""
    repeats: list[Repeat]

    @property
    def fetched(self) -> list[Repeat]:
        return sorted((r for r in self.repeats if r.kind == "fetched again"), key=lambda r: -r.tokens)

    @property
    def redone(self) -> list[Repeat]:
        return [repeat for repeat in self.repeats if repeat.kind == "redone"]

    @property
    def tokens_again(self) -> int:
        return sum(repeat.tokens for repeat in self.repeats)


class Curve(Record):
    """The size of the requests of one long run."""

    file: str
    task: str
    requests: int
    sizes: list[int]


class Audit(Record):
    format: int = FORMAT
    trajectories: int
    succeeded: int
    failed: int
    unlabelled: int
    tool_calls: int
    compactions: int
    skipped: list[Skipped]
    unmatched_labels: list[str]
    formats: dict[str, int]
    full: Outcomes
    compressed: Outcomes
    tokens_sent: int
    """Over all requests, each of which sends its whole context again. So are the other totals."""
    parts: list[Part]
    peak: Peak
    context_budget: int
    boundaries: int
    needs: int
    needed: list[Needed]
    unused: list[Unused]
    savings: Savings
    real_compactions: list[RealCompaction]
    curves: list[Curve]
