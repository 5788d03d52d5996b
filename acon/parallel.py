"""Running independent pieces of work side by side, and telling the user how far they are."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Watcher = Callable[[str, int, int], None]
"""Told the label of a batch, how many of its items are done, and how many there are."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def in_background(work: Callable[[], R]) -> Future[R]:
    """On a thread of its own which, unlike a pool's, does not hold up the exit once nobody waits."""
    outcome: Future[R] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def parallel_map(work: Callable[[T], R], items: Sequence[T], workers: int, label: str = "") -> list[R]:
    """Results in the order of `items`. The first exception cancels what has not started."""
    with _pool(workers) as pool:
        futures = [pool.submit(work, item) for item in items]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            tell(label, done, len(items))
        return [future.result() for future in futures]


def tell(label: str, done: int, total: int) -> None:
    if label and (watcher := _watcher.get()):
        watcher(label, done, total)


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        # Not waiting lets Ctrl-C reach the code that ends child processes.
        pool.shutdown(wait=False, cancel_futures=True)
