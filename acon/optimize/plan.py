"""How many runs a command can afford, and what they will cost."""

from dataclasses import dataclass
from typing import Self

from acon.evidence.levels import Spend
from acon.evidence.trials import Trials
from acon.models.meter import Limits
from acon.workspace.models import Models

SEARCH_SHARE = 0.4
GATE_TASKS = 20
"""On a tight budget, the search gives up half its share so that the gate can run this many tasks once."""
THINKING = Spend(calls=8, tokens=12_000)
"""About what the reflector and the curator use."""
REPLY_SHARE = 0.05


@dataclass(frozen=True)
class Plan:
    search_runs: int
    gate_runs: int
    per_run: Spend
    token_price: float | None

    @classmethod
    def within(cls, limits: Limits, runs: int, trials: Trials, team: Models) -> Self:
        """Made from estimates alone, so that a command that is run again makes the same plan."""
        per_run = trials.evidence.estimate()
        model = team.agent if trials.is_noisy else team.compressor
        price = model.price(round(1e6 * (1 - REPLY_SHARE)), round(1e6 * REPLY_SHARE))
        token_price = None if price is None else price / 1e6
        tokens = min(limits.tokens, limits.cost / token_price if token_price else limits.tokens)
        by_tokens = (tokens - THINKING.tokens) / max(per_run.tokens, 1)
        by_calls = (limits.calls - THINKING.calls) / max(per_run.calls, 1)
        affordable = int(max(min(runs, by_tokens, by_calls), 0))
        share, spare = int(affordable * SEARCH_SHARE), affordable - 2 * len(trials.heldout[:GATE_TASKS])
        search_runs = max(min(share, spare), share // 2)
        return cls(search_runs, affordable - search_runs, per_run, token_price)

    def most(self, gate_runs: int) -> Spend:
        runs = self.search_runs + gate_runs
        return Spend(THINKING.calls + runs * self.per_run.calls, THINKING.tokens + runs * self.per_run.tokens)
