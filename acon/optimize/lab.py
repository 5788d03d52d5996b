"""What a method works with, and what it gives back. Nothing here comes from a held-out task."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from acon.evidence.levels import Compressors
from acon.evidence.pairs import Pair
from acon.evidence.replay import Replay
from acon.evidence.retention import Case
from acon.evidence.trials import Trials
from acon.models.reply import ModelError
from acon.optimize.guard import Guard
from acon.parallel import parallel_map
from acon.playbook.deltas import Delta, apply_all
from acon.playbook.entries import Playbook
from acon.playbook.versions import Feedback
from acon.rollout.runner import Run
from acon.workspace.models import Models

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Candidate:
    playbook: Playbook
    deltas: tuple[Delta, ...]
    feedback: tuple[Feedback, ...] = ()


@dataclass
class Lab:
    parent: Playbook
    pairs: list[Pair]
    cases: list[Case]
    ladder: list[Trials]
    """Each level of evidence that is available, cheapest first."""
    team: Models
    compressors: Compressors
    guard: Guard
    runs: int
    """The most runs that the search may use at the strongest level."""
    workers: int
    attempt: str
    """Differs after each failed attempt, so that the models are asked afresh."""
    rejected: list[Delta]
    promising: Candidate | None
    """The last attempt, if it was ahead of the parent but not proven."""
    shorten: bool = False
    problems: list[str] = field(default_factory=list)
    """What went wrong along the way, for the user to hear if nothing comes of the search."""
    found: list[Pair] = field(default_factory=list)
    """Pairs that turned up during the search."""
    full_runs: dict[str, list[Run]] = field(default_factory=lambda: defaultdict(list))
    """With full context, by task. They serve every round."""
    can_fork: bool = True
    _reruns: int = 0

    @property
    def runs_left(self) -> int:
        return self.runs - self.decider.count - self._reruns

    def afford(self, tasks: list[str]) -> list[str]:
        """Those that can be run once more, outside the ladder."""
        tasks = tasks[: max(self.runs_left, 0)]
        self._reruns += len(tasks)
        return tasks

    def cases_of(self, task: str) -> list[Case]:
        if isinstance(replay := self.decider.evidence, Replay):
            return [replay.case(task)]
        return [case for case in self.cases if case.trajectory.task == task]

    @property
    def start(self) -> Candidate:
        return Candidate(self.parent, ())

    @property
    def decider(self) -> Trials:
        return self.ladder[-1]

    def extend(self, base: Candidate, deltas: Iterable[Delta], feedback: Sequence[Feedback]) -> Candidate:
        """`base` with those of the deltas that the guard admits."""
        admitted, refusals = self.guard.admit(base.playbook, deltas)
        self.problems += [f"A delta was refused ({refusal})." for refusal in refusals]
        if not admitted:
            return base
        playbook = apply_all(base.playbook, admitted)
        return Candidate(playbook, (*base.deltas, *admitted), (*base.feedback, *feedback))

    def changed(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Each that differs from the parent, once."""
        distinct = {self.parent.hash: self.start}
        for candidate in candidates:
            distinct.setdefault(candidate.playbook.hash, candidate)
        return list(distinct.values())[1:]

    def guard_against(self, pairs: Iterable[Pair]) -> None:
        """Call it with whatever else a model is about to read, so that no entry copies from it."""
        self.guard = replace(self.guard, pairs=[*self.guard.pairs, *pairs])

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
