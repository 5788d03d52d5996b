"""What a method works with, and what it gives back. Nothing here comes from a held-out task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from acon.evidence.levels import Compressors
from acon.evidence.pairs import Pair
from acon.evidence.retention import Case
from acon.evidence.trials import Trials
from acon.models.reply import ModelError
from acon.optimize.guard import Guard
from acon.parallel import parallel_map
from acon.playbook.deltas import Delta, apply_all
from acon.playbook.entries import Playbook
from acon.playbook.versions import Feedback
from acon.workspace.team import Team

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Candidate:
    playbook: Playbook
    deltas: tuple[Delta, ...]
    feedback: tuple[Feedback, ...] = ()
    shortens: bool = False
    """Whether it claims fewer tokens instead of more success."""


@dataclass
class Lab:
    parent: Playbook
    pairs: list[Pair]
    cases: list[Case]
    ladder: list[Trials]
    """Each level of evidence that is available, cheapest first."""
    team: Team
    compressors: Compressors
    guard: Guard
    runs: int
    """The most runs that the search may use at the strongest level."""
    workers: int
    attempt: str
    """Differs after each failed attempt, so that the models are asked afresh."""
    rejected: list[Delta]
    promising: list[Candidate]
    """Earlier candidates that lacked data and now have more."""
    shorten: bool = False
    problems: list[str] = field(default_factory=list)
    """What went wrong along the way, for the user to hear if nothing comes of the search."""

    def candidate(self, deltas: Iterable[Delta], feedback: Sequence[Feedback]) -> Candidate | None:
        """The parent with those of the deltas that the guard admits."""
        admitted, refusals = self.guard.admit(self.parent, deltas)
        self.problems += [f"A delta was refused ({refusal})." for refusal in refusals]
        playbook = apply_all(self.parent, admitted)
        if playbook.hash == self.parent.hash:
            return None
        return Candidate(playbook, tuple(admitted), tuple(feedback), self.shorten)

    def ask(self, role: str, question: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """The answers that a model gave. One that it could not give is noted and left out."""

        def attempt(item: T) -> R | ModelError:
            try:
                return question(item)
            except ModelError as error:
                return error

        answers = parallel_map(attempt, items, self.workers, f"Asking the {role}")
        self.problems += [
            f"The {role} gave no usable answer: {a}." for a in answers if isinstance(a, ModelError)
        ]
        return [answer for answer in answers if not isinstance(answer, ModelError)]
