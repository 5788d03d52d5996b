"""A fresh workspace for one method, with an account of every token that it spends."""

import math
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

from acon import Workspace
from acon.evidence.choose import choose_evaluator
from acon.logs.read import read_logs
from acon.models.journal import Journal
from acon.models.meter import LimitReachedError, Meter
from acon.models.model import Model
from acon.playbook.entries import Playbook
from acon.workspace.config import ROLES
from acon.workspace.models import Models


class Step(NamedTuple):
    """What a method would ship, and the tokens that it had spent by then."""

    tokens: int
    playbook: Playbook
    gate_tokens: int = 0


class Ledger(Journal):
    """Charges each distinct call once, also where another method or an earlier run already paid for it."""

    def __init__(self, path, budget):
        super().__init__(path)
        self.budget = budget
        self._charged = {}

    @property
    def tokens(self):
        return sum(self._charged.copy().values())

    def get(self, key):
        reply = super().get(key)
        if key not in self._charged:
            # Stopping here and not in a meter makes a resumed run stop where the first one would have.
            if self.tokens >= self.budget:
                raise LimitReachedError("the budget was spent")
            self._charged[key] = reply.tokens if reply else 0
        return reply

    def put(self, key, reply):
        super().put(key, reply)
        self._charged[key] = reply.tokens


class Bench(Workspace):
    def open_models(self, limits):
        meter, config = Meter(limits), self.folder.config
        models = {role: Model(config.model_for(role), journal=self.ledger, meter=meter) for role in ROLES}
        return Models(**models, meter=meter)

    @contextmanager
    def evaluator(self):
        with self.session({"max_tokens": math.inf}) as session:
            yield choose_evaluator(session, "facts")


@contextmanager
def open_bench(settings, logs, work, budget=math.inf):
    """`settings` are those of acon.toml. All benches share the journal in the folder `work`."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench.create(folder, **settings)
        bench.ledger = Ledger(work / "journal.sqlite", budget)
        bench.folder.trajectories.put(read_logs(logs))
        yield bench
