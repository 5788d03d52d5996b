"""What model calls used, and what they are expected to use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens by how they are billed, and their cost. Usages add up with `+`."""

    input: int = 0
    """Tokens read that were neither served from the provider's cache nor written to it."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cost: float | None = 0.0
    """US dollars, or None where any price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
            _total_cost(self.cost, other.cost),
        )


@dataclass(frozen=True)
class Estimate:
    """What a command is expected to spend. Calls that the journal answers come off it."""

    calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        cost = _total_cost(self.cost, other.cost)
        return Estimate(self.calls + other.calls, self.tokens + other.tokens, cost)

    def describe(self) -> str:
        return f"About {self.calls:,} calls and {self.tokens:,} tokens ({describe_cost(self.cost)})."


def _total_cost(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def describe_cost(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:,.2f}"
