"""The `hybrid` strategy."""

from acon.compress.strategies.mask import Mask
from acon.compress.strategies.summary import Summary


class Hybrid(Mask, Summary):
    """Masks old tool results, and summarizes old turns once that is not enough."""
