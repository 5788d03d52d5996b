"""The models of one command, which share a journal, a meter and a limit on concurrency."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Self

from acon.models.journal import Journal
from acon.models.meter import Limits, Meter
from acon.models.model import Model
from acon.trajectory.credentials import find_credentials
from acon.workspace.config import ROLES
from acon.workspace.folder import Folder


@dataclass(frozen=True)
class Models:
    """A model for each role."""

    agent: Model
    compressor: Model
    reflector: Model
    curator: Model
    judge: Model
    meter: Meter

    @classmethod
    def of(cls, folder: Folder, limits: Limits | None = None) -> Self:
        """Set up the models that the folder's settings name."""
        config, meter = folder.config, Meter(limits)
        model = partial(
            Model,
            journal=Journal(folder.private / "journal.sqlite"),
            meter=meter,
            slots=threading.Semaphore(config.concurrency),
            find_credentials=find_credentials,
        )
        return cls(**{role: model(config.model_for(role)) for role in ROLES}, meter=meter)
