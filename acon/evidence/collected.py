"""What `collect` found."""

from dataclasses import dataclass, field

from acon.evidence.pairs import Pair


@dataclass
class Collected:
    trajectories: set[str] = field(default_factory=set)
    boundaries: int = 0
    pairs: list[Pair] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What else the user should hear."""

    def add(self, other: "Collected") -> None:
        self.trajectories |= other.trajectories
        self.boundaries += other.boundaries
        self.pairs += other.pairs
        self.errors += other.errors
        self.notes += other.notes
