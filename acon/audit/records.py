"""The findings of an audit, which are also what `acon audit --json` prints."""

from acon.evidence.repeats import Repeat
from acon.files import FORMAT, Record


class Skipped(Record):
    """A file that was not read, or was read only in part."""

    path: str
    reason: str


class Outcomes(Record):
    """How many labelled runs succeeded and failed."""

    succeeded: int
    failed: int


class Part(Record):
    """The tokens sent for one part of the context, such as the system prompt or one tool's results."""

    part: str
    tool: str
    tokens: int

    @property
    def name(self) -> str:
        """The part as reports show it."""
        return f"results of {self.tool}" if self.tool else self.part


class Peak(Record):
    """The largest context of each run: its median, its maximum, and how many runs pass the budget."""

    median: int
    largest: int
    over_budget: int


class Needed(Record):
    """How many needs came from one source and field."""

    source: str
    """A tool, or the messages of a role."""
    path: str
    needs: int
    example: str


class Unused(Record):
    """A field of a tool's JSON results that the agent never used, and the tokens sent for it."""

    tool: str
    path: str
    tokens: int


class Savings(Record):
    """The tokens that masking and projection would save, and how many needs masking would put at risk."""

    masking: int
    needs_from_results: int
    projection: int


class RealCompaction(Record):
    """A compaction that a log records, with what it lost and what the agent then repeated."""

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
        """The calls that fetched a removed result again, largest first."""
        return sorted((r for r in self.repeats if r.kind == "fetched again"), key=lambda r: -r.tokens)

    @property
    def redone(self) -> list[Repeat]:
        """The calls that repeated a removed call exactly."""
        return [repeat for repeat in self.repeats if repeat.kind == "redone"]

    @property
    def tokens_again(self) -> int:
        """The tokens of all that was fetched again."""
        return sum(repeat.tokens for repeat in self.repeats)


class Curve(Record):
    """The size of the requests of one long run."""

    file: str
    task: str
    requests: int
    sizes: list[int]


class Audit(Record):
    """Everything that an audit found."""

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
    preset: str | None
    """The preset that was learned from runs like most of these."""
