"""Progress and spend, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from acon.models.meter import Meter
from acon.parallel import watching
from acon.report.terminal import note
from acon.report.versions import counted

QUIET_SECONDS = 15


def describe_cost(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:,.2f}"


def describe_spend(meter: Meter) -> str:
    reused = f"; {meter.reused:,} more answered by the journal" if meter.reused else ""
    return f"{counted(meter.calls, 'call')}, {meter.tokens:,} tokens, {describe_cost(meter.cost)}{reused}"


def spend_json(meter: Meter) -> dict[str, float | None]:
    return {"calls": meter.calls, "tokens": meter.tokens, "cost": meter.cost, "reused": meter.reused}


@contextmanager
def showing_progress(meter: Meter) -> Iterator[None]:
    """One line that is rewritten on a terminal, and a line now and then in a log."""
    last = time.monotonic()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last
        line = f"{label}: {done}/{total} ({meter.tokens:,} tokens, {describe_cost(meter.cost)})"
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="\n" if done == total else "", file=sys.stderr, flush=True)
        elif done == total or time.monotonic() - last > QUIET_SECONDS:
            last = time.monotonic()
            note(line)

    with watching(show):
        yield
