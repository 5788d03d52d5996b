"""What `eval` measured, as it is printed with `--json` and stored for the report."""

from pathlib import Path
from typing import Literal

from acon.evidence.split import FEWEST_HELDOUT
from acon.files import FORMAT, Record
from acon.workspace.folder import Folder

SplitName = Literal["heldout", "training", "all"]
PLAIN_PROMPT = "plain prompt"
BASELINES = ("full context", "logged summaries", PLAIN_PROMPT)


class Mean(Record):
    """A mean over tasks, with its 95% interval."""

    mean: float
    low: float
    high: float


class Score(Record):
    """One row of a table."""

    name: str
    tasks: int
    runs: int
    unscored: int
    """Samples that ended in an error, or had nothing to score. They are left out."""
    score: Mean | None = None
    gain: Mean | None = None
    """Against the reference, task by task."""
    standing: Literal["better", "worse", "unclear"] = "unclear"
    """Other than `unclear` only if chance would not explain it, given how many comparisons were made."""
    peak_tokens: float | None = None
    tokens: float | None = None
    """Of a whole run, the compressor's included. So is the cost."""
    pass_k: float | None = None
    """The share of tasks that succeeded in every repeat. From here on, live evidence only."""
    steps: float | None = None
    repeated_calls: float | None = None
    dependency: float | None = None
    cost: float | None = None


class Group(Record):
    """The table for the tasks with one value of a field."""

    field: str
    value: str
    scores: list[Score]


class Evaluation(Record):
    """All the tables of one `eval`, and what they were measured with."""

    format: int = FORMAT
    created: str
    evidence: str
    split: SplitName
    tasks: int
    repeats: int
    model: str
    context_budget: int
    prompt_only: bool
    reference: str
    scores: list[Score]
    groups: list[Group]
    example_task: str
    example: dict[str, list[int]]
    """The size of each request in one run of one task, for each row."""

    @property
    def regressions(self) -> list[tuple[Score, Group | None]]:
        """Versions that are worse than the reference, overall or in a group."""
        rows: list[tuple[Score, Group | None]] = [(score, None) for score in self.scores]
        rows += [(score, group) for group in self.groups for score in group.scores]
        return [row for row in rows if row[0].standing == "worse" and row[0].name not in BASELINES]

    def is_inconclusive(self, margin: float) -> bool:
        """Whether a version has too few tasks to show a loss, or fell by over `margin`, perhaps by chance."""
        rows = (row for row in self.scores if row.name not in (*BASELINES, self.reference))
        return (
            any(row.tasks < FEWEST_HELDOUT or not row.gain or row.gain.mean < -margin for row in rows)
            and not self.regressions
        )


def evaluation_path(workspace: Folder) -> Path:
    return workspace.data / "eval.json"
