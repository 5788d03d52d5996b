"""How many runs a command can afford, and what they will cost."""

import math
from collections.abc import Sequence

from acon.evidence.evaluator import Evaluator, Spend, TaskSample, total_spend
from acon.models.meter import Limits
from acon.optimize.select import CREDIT_SAMPLES, SCREEN_SHARE
from acon.optimize.training import Training

SAMPLES_FOR_MEAN = 50
THINKING = Spend(calls=3, tokens=8000)
"""About what the reflector and the curator use in one round, besides the notes that the reflector reads."""
NOTE_SHARE = 0.1
"""About how large a pair is for the reflector, as a share of what it cost to score."""
DELTAS_PER_ROUND = 4


def affordable_runs(evaluator: Evaluator, limits: Limits, runs: float) -> int:
    """Count the runs that fit the limits. It uses estimates alone, so a repeated command plans the same."""
    samples = evaluator.samples_of(list(evaluator.samples))[:SAMPLES_FOR_MEAN]
    calls, tokens = (amount / max(len(samples), 1) for amount in scoring_spend(evaluator, samples, 1, 0))
    per_million = evaluator.priced(Spend(tokens=1e6)).cost
    most_tokens = min(limits.tokens, 1e6 * limits.cost / per_million if per_million else math.inf)
    by_tokens = (most_tokens - THINKING.tokens) / max(tokens, 1)
    return int(max(min(runs, by_tokens, (limits.calls - THINKING.calls) / max(calls, 1)), 0))


def scoring_spend(
    evaluator: Evaluator, samples: Sequence[TaskSample], policies: float, setups: float = 1
) -> Spend:
    """Estimate what it costs to score a number of policies on the samples."""
    each = total_spend(evaluator.estimate(*sample) for sample in samples)
    once = total_spend(evaluator.estimate_setup(*sample) for sample in samples) if setups else Spend()
    return Spend(policies * each.calls + setups * once.calls, policies * each.tokens + setups * once.tokens)


def search_spend(training: Training) -> Spend:
    """Estimate a search that uses all its rounds. `collect` has already paid for scoring the parent."""
    settings, samples = training.settings, training.samples
    each_round = 1 + (settings.candidates - 1) * SCREEN_SHARE + NOTE_SHARE
    each_round += DELTAS_PER_ROUND * CREDIT_SAMPLES / max(len(samples), CREDIT_SAMPLES)
    policies = min(settings.rounds * each_round + 1, training.runs / max(len(samples), 1))
    thinking = [THINKING] * settings.rounds
    return total_spend([scoring_spend(training.evaluator, samples, policies), *thinking])
