"""The `offload` strategy."""

from acon.compress.strategies.base import Strategy


class Offload(Strategy):
    """Keeps whatever is removed in an archive, and leaves a pointer to it in the context."""

    needs_context_tools = True
