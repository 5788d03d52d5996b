"""What `collect` found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from acon.evidence.pairs import Pair

Fate = Literal["confirmed", "alike", "cleared", "unsettled", "untried"]


@dataclass
class Collected:
    trajectories: set[str] = field(default_factory=set)
    boundaries: int = 0
    pairs: list[Pair] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What else the user should hear."""
    suspects: Counter[Fate] = field(default_factory=Counter)

    def add(self, other: "Collected") -> None:
        self.trajectories |= other.trajectories
        self.boundaries += other.boundaries
        self.pairs += other.pairs
        self.errors += other.errors
        self.notes += other.notes
        self.suspects += other.suspects

    def judged(self, pair: Pair | None, is_settled: bool) -> None:
        self.pairs += [pair] if pair else []
        self.suspects["confirmed" if pair else "cleared" if is_settled else "unsettled"] += 1

    def closed(self, believed: list[Pair], untried: int) -> None:
        self.pairs += believed
        self.suspects.update({"alike": len(believed), "untried": untried - len(believed)})
