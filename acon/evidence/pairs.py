"""A full-context side that went well beside a compressed side that did not, and how pairs are stored."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import model_validator

from acon.evidence.facts.records import Fact
from acon.evidence.needs import Need
from acon.files import FORMAT, Record
from acon.playbook.versions import Version
from acon.workspace.folder import Folder
from acon.workspace.store import Store

Cause = Literal[
    "lost value",
    "lost fact",
    "wrong argument",
    "fetched again",
    "redid work",
    "broke a rule",
    "extra steps",
    "failed",
]


class Side(Record):
    """One half of a pair."""

    trajectory: str = ""
    """The id of the stored run that this side was found in, if it was really run."""
    step: int = 0
    """Compressed side: the message of that run that went wrong."""
    context: str
    """Full side: the parts of the span that mattered. Compressed side: the note that stood in for it."""
    action: str = ""
    """What the agent did where the two sides part."""
    runs: int = 0
    successes: int = 0
    """How often this side was rerun to confirm the pair, and how often it went well."""


class Pair(Record):
    """It carries its own excerpts, so it reads the same however long its trajectory was."""

    format: int = FORMAT
    id: str
    task: str
    evidence: str
    """A kind of evidence, or `imported` for what a log shows by itself."""
    cause: Cause
    version: str = ""
    """The version that compressed, unless the agent's own compressor did."""
    policy: str = ""
    """The hash of the policy that compressed."""
    from_search: bool = False
    """Whether `optimize` found it, under `version` or a candidate made from it."""
    at: int
    """The boundary, as a number of messages."""
    goal: str
    lost: list[Need] = []
    used: list[str] = []
    """Values that the full side took from the span, lost or not. No guideline may copy them."""
    missing: list[Fact] = []
    contradicted: list[Fact] = []
    kept: list[Fact] = []
    invented: list[str] = []
    """Approvals or results that the note claims and the run does not show."""
    unused: str = ""
    """What the note spent words on that nothing needed."""
    full: Side
    compressed: Side

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, data: Any) -> Any:
        """Format 1 said in words that a search had found the pair."""
        if isinstance(data, dict) and data.get("format") == 1:
            _, found, version = str(data.get("version")).partition("a draft from ")
            return {**data, "format": FORMAT, **({"version": version, "from_search": True} if found else {})}
        return data

    @property
    def source(self) -> tuple[str, ...]:
        """The field that was lost, or else the cause. Pairs with one source teach one lesson."""
        is_by_field = self.lost and self.lost[0].path and self.cause != "lost fact"
        return (self.lost[0].tool, self.lost[0].path) if is_by_field else (self.cause,)

    def with_counts(self, full: Sequence[bool], compressed: Sequence[bool]) -> "Pair":
        """Record whether each rerun of each side went well."""
        sides = {"full": (self.full, full), "compressed": (self.compressed, compressed)}
        return self.model_copy(
            update={
                name: side.model_copy(update={"runs": len(tries), "successes": sum(tries)})
                for name, (side, tries) in sides.items()
            }
        )


def pair_store(folder: Folder) -> Store[Pair]:
    return Store(folder.data / "pairs.jsonl", Pair)


def save_pairs(folder: Folder, pairs: Iterable[Pair]) -> None:
    """Add pairs. None is ever removed, and one that is stored gives way only to more reruns of itself."""
    pair_store(folder).put(pairs, lambda old, new: new if new.compressed.runs > old.compressed.runs else old)


def cited_by(versions: Iterable[Version]) -> set[str]:
    """Give the ids of the pairs that the versions were learned from."""
    cited = ([*(d.pairs for d in v.deltas), *(item.pairs for item in v.feedback)] for v in versions)
    return {pair for groups in cited for pairs in groups for pair in pairs}
