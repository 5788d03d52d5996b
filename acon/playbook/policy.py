"""A playbook with the strategy and budget that it runs under."""

from dataclasses import dataclass, replace
from functools import cached_property

from acon.files import digest
from acon.playbook.entries import Playbook


@dataclass(frozen=True)
class Policy:
    """What is versioned, measured and exported."""

    playbook: Playbook
    strategy: str
    context_budget: int

    @cached_property
    def hash(self) -> str:
        """Identifies what the compressor will do, so that equal policies are measured once."""
        return digest([self.playbook.hash, self.strategy, self.context_budget], 12)

    def with_playbook(self, playbook: Playbook) -> "Policy":
        return replace(self, playbook=playbook)
