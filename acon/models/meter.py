"""What a command has spent on models, and the limits it may not pass."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from acon.errors import AconError
from acon.models.reply import Reply
from acon.models.usage import Usage

RESUME = "Run it again: the calls made so far are in the journal and cost nothing."


class LimitReachedError(AconError):
    """The next call could pass a limit, so it was not made."""


@dataclass(frozen=True)
class Limits:
    """The most that a command may spend."""

    calls: float = math.inf
    tokens: float = math.inf
    cost: float = math.inf


class Meter:
    """Counts calls and usage, and refuses a call that could pass a limit."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.calls = 0
        self.usage = Usage()
        self.reused = 0
        """Calls answered by the journal."""
        self.is_paused = False
        """While it is, as in a dry run, only the journal may answer."""
        self._held: list[tuple[int, float]] = []
        self._changed = threading.Condition()

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def cost(self) -> float | None:
        return self.usage.cost

    @contextmanager
    def reserve(self, tokens: int, cost: float) -> Iterator[None]:
        """Hold the most that one attempt can spend, so that calls in flight cannot overshoot together."""
        with self._changed:
            self._changed.wait_for(lambda: not self._held or not self._passed_by(tokens, cost))
            if limit := self._passed_by(tokens, cost):
                raise LimitReachedError(f"the limit of {limit} was reached")
            self.calls += 1
            self._held.append((tokens, cost))
        try:
            yield
        finally:
            with self._changed:
                self._held.remove((tokens, cost))
                self._changed.notify_all()

    def charge(self, reply: Reply) -> None:
        with self._changed:
            self.usage += reply.usage

    def count_reuse(self) -> None:
        with self._changed:
            self.reused += 1

    def _passed_by(self, tokens: int, cost: float) -> str | None:
        if self.is_paused:
            return "a dry run"
        if self.calls + 1 > self.limits.calls:
            return f"{self.limits.calls:,.0f} calls"
        if self.tokens + tokens + sum(held for held, _ in self._held) > self.limits.tokens:
            return f"{self.limits.tokens:,.0f} tokens"
        if (self.cost or 0) + cost + sum(held for _, held in self._held) > self.limits.cost:
            return f"${self.limits.cost:g}"
        return None
