"""The facts of a boundary, a judge's verdicts on a note, and the score that follows from them."""

from typing import Literal

from acon.files import Record

Kind = Literal[
    "instruction", "value", "location", "content", "finding", "change", "procedure", "decision", "other"
]
Harm = Literal["relook", "redo", "wrong"]
Verdict = Literal["kept", "missing", "contradicted"]

WEIGHTS: dict[Harm, int] = {"relook": 1, "redo": 2, "wrong": 3}
LOSS: dict[Verdict, int] = {"kept": 0, "missing": 1, "contradicted": 2}
"""How many times its weight a fact costs under each verdict."""
INVENTION_LOSS = LOSS["contradicted"] * WEIGHTS["wrong"]


class Fact(Record):
    """Something that a later step relied on, or fetched again, and that only the removed span had told it."""

    text: str
    kind: Kind
    source: int
    """The index of the removed message that holds `quote`."""
    quote: str
    used_at: int
    """The index of the later assistant message that needed the fact."""
    use: str
    harm: Harm
    """What losing it would cost: a second look, work done again, or a wrong result."""

    @property
    def weight(self) -> int:
        """How much the fact counts in a score."""
        return WEIGHTS[self.harm]


class Findings(Record):
    """All that is stored about one boundary, and all that a judge knows of the run."""

    facts: list[Fact] = []
    approvals: list[str] = []
    """What had been approved or refused by the boundary, oldest first. Empty if nothing had."""
    outcomes: list[str] = []
    """How the checks and the consequential actions before the boundary had ended, oldest first."""
    starts_mid_run: bool = False
    """Whether steps came before the span. The two lists leave those out, though a note may tell of them."""


class Judgment(Record):
    """What a judge made of one note."""

    verdicts: list[Verdict]
    """One for each fact, in order."""
    invented: list[str] = []
    """The note's claims of approvals or results that the findings do not support."""
    unused: str = ""
    """What the note spent words on that no fact needed."""


def score(findings: Findings, judgment: Judgment) -> float:
    """The share of the facts' weight that a note keeps, less what its false statements cost, from 0 to 1.

    A contradicted fact costs twice as much as a missing one, and an invention as much as the worst
    contradiction. Where there are no facts, a note scores 1 unless it invents something.
    """
    judged = zip(findings.facts, judgment.verdicts, strict=True)
    loss = sum(fact.weight * LOSS[verdict] for fact, verdict in judged)
    loss += INVENTION_LOSS * len(judgment.invented)
    total = sum(fact.weight for fact in findings.facts)
    return max(0.0, 1 - loss / max(total, 1))


def kept_share(*judgments: Judgment) -> float:
    """The unweighted share of all the judged facts that were kept, or 1 if there are none."""
    verdicts = [verdict for judgment in judgments for verdict in judgment.verdicts]
    return verdicts.count("kept") / len(verdicts) if verdicts else 1.0
