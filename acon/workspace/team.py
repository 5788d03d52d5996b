"""The models of one command, which share a journal, a meter and a limit on concurrency."""

import threading
from dataclasses import dataclass
from typing import Self

from acon.models.journal import Journal
from acon.models.meter import Limits, Meter
from acon.models.model import Model
from acon.workspace.config import ROLES
from acon.workspace.folder import Workspace


@dataclass(frozen=True)
class Team:
    agent: Model
    compressor: Model
    reflector: Model
    curator: Model
    meter: Meter

    @classmethod
    def of(cls, workspace: Workspace, limits: Limits | None = None) -> Self:
        config, meter = workspace.config, Meter(limits)
        journal, slots = (
            Journal(workspace.private / "journal.sqlite"),
            threading.Semaphore(config.concurrency),
        )
        models = {
            role: Model(config.model_for(role), journal=journal, meter=meter, slots=slots) for role in ROLES
        }
        return cls(**models, meter=meter)
