"""What `eval` measured, as it is printed with `--json` and stored for the report."""

from pathlib import Path
from typing import Literal

from acon.files import FORMAT, Record
from acon.playbook.versions import Level
from acon.workspace.folder import Folder

Split = Literal["heldout", "training", "all"]
FULL_CONTEXT = "full context"
PLAIN_PROMPT = "plain prompt"


class Estimate(Record):
    """A mean over tasks, with its 95% interval."""

    mean: float
    low: float
    high: float


class Score(Record):
    name: str
    tasks: int
    runs: int
    unscored: int
    """Runs that ended in an error, or had no step that the full context reproduces. They are left out."""
    score: Estimate | None = None
    gain: Estimate | None = None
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
    field: str
    value: str
    scores: list[Score]


class Evaluation(Record):
    format: int = FORMAT
    created: str
    evidence: Level
    split: Split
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
        baselines = (FULL_CONTEXT, PLAIN_PROMPT)
        return [row for row in rows if row[0].standing == "worse" and row[0].name not in baselines]


def evaluation_path(workspace: Folder) -> Path:
    return workspace.data / "eval.json"
