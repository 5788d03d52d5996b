"""Choosing which pairs are worth the price of confirming, since a few with one source teach all there is."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from acon.evidence.confirm import ConfirmResult, ConfirmStatus, UnconfirmedPair, confirm
from acon.evidence.pairs import Pair
from acon.evidence.posterior import Thresholds
from acon.parallel import parallel_map
from acon.workspace.config import Config

LABEL = "Running pairs again to confirm them"
STEADY_AFTER = 5
"""An agent that has repeated itself this often, and never done otherwise, needs fewer reruns."""
RELIABLE_SHARE = 0.75
"""The share of a field's pairs that must have been confirmed for the others to be kept without reruns."""

Source = tuple[str, ...]


@dataclass
class Confirmed:
    """The pairs that stand, and what became of those that needed confirming."""

    pairs: list[Pair] = field(default_factory=list)
    statuses: Counter[ConfirmStatus] = field(default_factory=Counter)
    reruns: int = 0
    errors: list[str] = field(default_factory=list)
    fork_errors: list[str] = field(default_factory=list)


def confirm_pairs(
    found: Iterable[Pair | UnconfirmedPair],
    config: Config,
    thresholds: Thresholds,
    *,
    is_wanted: Callable[[str], bool] = lambda task: True,
    exhaustive: bool = False,
    max_reruns: float = math.inf,
) -> Confirmed:
    """Confirm pairs in batches until there are enough of each source. A `Pair` needs no confirming.

    Only tasks that are `is_wanted` are rerun, and with `exhaustive`, all are.
    """
    found = list(found)
    result = Confirmed([pair for pair in found if isinstance(pair, Pair)])
    waiting = [one for one in found if isinstance(one, UnconfirmedPair)]
    waiting.sort(key=lambda one: (one.draft is None, not (one.draft and one.draft.lost)))
    tried, confirmed, repeats, misses = Counter[Source](), Counter[Source](), list[bool](), 0
    enough, size = config.collect.enough_pairs, config.collect.enough_pairs

    while exhaustive or misses < config.collect.patience:
        places = Counter({_source(one): enough - confirmed[_source(one)] for one in waiting})
        due = waiting if exhaustive else _within(filter(lambda one: is_wanted(one.task), waiting), places)
        if not (batch := due[: int(min(size, (max_reruns - result.reruns) / thresholds.reruns))]):
            break
        is_steady = len(repeats) >= STEADY_AFTER and all(repeats)
        work = partial(confirm, thresholds=thresholds, is_steady=is_steady)
        for one, outcome in zip(batch, parallel_map(work, batch, config.concurrency, LABEL), strict=True):
            _record(result, one, outcome)
            tried[_source(one)] += 1
            confirmed[_source(one)] += bool(outcome.pair)
            repeats += outcome.repeated_itself
            misses = 0 if outcome.pair else misses + 1
        taken = set(map(id, batch))
        waiting, size = [one for one in waiting if id(one) not in taken], 2 * size

    for one in waiting:
        names_field = bool(one.draft and one.draft.lost and one.draft.lost[0].path)
        is_alike = names_field and confirmed[_source(one)] >= max(1, RELIABLE_SHARE * tried[_source(one)])
        _record(result, one, ConfirmResult("alike", one.draft) if is_alike else ConfirmResult("untried"))
    return result


def _within(waiting: Iterable[UnconfirmedPair], places: Counter[Source]) -> list[UnconfirmedPair]:
    """Take the first few of each source, up to the number of `places` that it has left."""
    due = []
    for one in waiting:
        places[_source(one)] -= 1
        if places[_source(one)] >= 0:
            due.append(one)
    return due


def _record(result: Confirmed, one: UnconfirmedPair, outcome: ConfirmResult) -> None:
    stands = one.is_from_log and outcome.status != "cleared"
    result.pairs += filter(None, [outcome.pair or (one.draft if stands else None)])
    result.statuses[outcome.status] += 1
    result.reruns += outcome.reruns
    result.errors += outcome.errors
    result.fork_errors += filter(None, [outcome.fork_error])


def _source(one: UnconfirmedPair) -> Source:
    return one.draft.source if one.draft else ()
