"""What the three levels of evidence have in common: each scores a playbook on a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from acon.compress.compressor import Compressor
from acon.compress.settings import CompressSettings
from acon.models.model import Model
from acon.playbook.entries import Playbook
from acon.playbook.render import prompt_only
from acon.playbook.versions import Level

if TYPE_CHECKING:
    from acon.rollout.runner import Run

Sample = int | str
"""Names one draw. A live run of sample `3.1` is that of sample 3 until it is first compressed."""


@dataclass(frozen=True)
class Outcome:
    score: float
    """From 0 to 1: needs retained, actions kept or task success, by level."""
    tokens: int
    """Of the whole run, the compressor's included."""
    peak_tokens: int
    run: "Run | None" = None


class Spend(NamedTuple):
    calls: float
    tokens: float


class Evidence(Protocol):
    @property
    def level(self) -> Level: ...

    @property
    def tasks(self) -> Sequence[str]:
        """The tasks that it can score, from both sides of the split."""

    def measure(self, playbook: Playbook | None, task: str, sample: Sample) -> Outcome | None:
        """No playbook means full context. No outcome means an error, which is never a failure."""

    def estimate(self) -> Spend:
        """Roughly what one `measure` costs."""


@dataclass(frozen=True)
class Compressors:
    """Makes the compressor that a playbook would ship as."""

    model: Model
    context_budget: int
    settings: CompressSettings
    prompt_only: bool = False

    def __call__(self, playbook: Playbook) -> Compressor:
        shipped = prompt_only(playbook) if self.prompt_only else playbook
        return Compressor(shipped, self.model, self.context_budget, self.settings)
