"""The `window` strategy."""

from acon.compress.strategies.base import Strategy


class Window(Strategy):
    """Replaces old turns with a note that holds only the pinned values."""
