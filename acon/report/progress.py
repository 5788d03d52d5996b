"""Progress and spend, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from acon.models.meter import Meter
from acon.models.usage import describe_cost
from acon.parallel import watching
from acon.report.terminal import note

QUIET_SECONDS = 15


@contextmanager
def showing_progress(meter: Meter) -> Iterator[None]:
    """Show one line that is rewritten on a terminal, and a line now and then in a log."""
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
