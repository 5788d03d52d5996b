"""The ways to make a context smaller. A new strategy is one file and one line in this table."""

from acon.compress.strategies.base import Strategy
from acon.compress.strategies.hybrid import Hybrid
from acon.compress.strategies.mask import Mask
from acon.compress.strategies.offload import Offload
from acon.compress.strategies.shorten_results import ShortenResults
from acon.compress.strategies.summary import Summary
from acon.compress.strategies.window import Window

STRATEGIES: dict[str, type[Strategy]] = {
    "summary": Summary,
    "window": Window,
    "mask": Mask,
    "hybrid": Hybrid,
    "offload": Offload,
    "observations": ShortenResults,
}
