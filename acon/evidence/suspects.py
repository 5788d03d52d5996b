"""What a task's first two runs give reason to suspect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from acon.evidence.live import contrast_runs
from acon.evidence.pairs import Pair
from acon.playbook.versions import Version
from acon.rollout.runner import Run

EXTRA_STEPS = 3


@dataclass(frozen=True)
class Suspect:
    full: Run
    compressed: Run
    version: Version
    charge: Literal["failure", "repeated_calls", "steps"]

    @property
    def task(self) -> str:
        return self.compressed.trajectory.task

    @cached_property
    def draft(self) -> Pair | None:
        """The pair that the two runs would make if they could be trusted."""
        return self.pair(self.full, self.compressed, None) if self.is_example(self.full) else None

    def pair(self, right: Run, wrong: Run, boundary: int | None) -> Pair:
        pair = contrast_runs(right, wrong, self.version.name, boundary)
        is_slow = self.charge != "failure" and pair.cause in ("failed", "wrong argument")
        return pair.model_copy(
            update={
                "cause": "extra steps" if is_slow else pair.cause,
                "full": pair.full.model_copy(update={"trajectory": self.full.trajectory.id}),
            }
        )

    def went_well(self, run: Run) -> bool:
        """Whether `run` is nearer to the full run than to the compressed one, in what set them apart."""
        if self.charge != "failure":
            own, low, high = (getattr(r.stats, self.charge) for r in (run, self.full, self.compressed))
            return bool(own <= (low + high) / 2)
        own, low, high = (r.trajectory.reward or 0 for r in (run, self.compressed, self.full))
        return bool(own > (low + (min(high, 1) if high > low else 1)) / 2)

    def is_example(self, run: Run) -> bool:
        """A run that is short because it gave up is no example to follow."""
        return self.went_well(run) and (self.charge == "failure" or run.trajectory.succeeded)


def suspects_of(full: Run, compressed: Run, version: Version) -> Iterator[Suspect]:
    if full.error or compressed.error or not compressed.trajectory.compressed:
        return
    # Even if the full run failed too, since that may have been the bad luck.
    if compressed.trajectory.failed:
        yield Suspect(full, compressed, version, "failure")
    if compressed.stats.repeated_calls > full.stats.repeated_calls:
        yield Suspect(full, compressed, version, "repeated_calls")
    elif compressed.stats.steps >= full.stats.steps + EXTRA_STEPS:
        yield Suspect(full, compressed, version, "steps")
