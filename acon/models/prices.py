"""LiteLLM's bundled price list, read as a file so that an estimate does not wait seconds for its import."""

import json
import threading
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

PRICE_LIST = "litellm/model_prices_and_context_window_backup.json"

# The first replies arrive together, and each would parse the list.
_turn = threading.Lock()


def listed_prices(model: str) -> tuple[float, float] | None:
    """US dollars for a million tokens read, and written."""
    with _turn:
        return _look_up(model)


@cache
def _look_up(model: str) -> tuple[float, float] | None:
    models = json.loads(Path(str(distribution("litellm").locate_file(PRICE_LIST))).read_bytes())
    listed = models.get(model) or models.get(model.partition("/")[2]) or {}
    if "input_cost_per_token" not in listed or "output_cost_per_token" not in listed:
        return None
    return listed["input_cost_per_token"] * 1e6, listed["output_cost_per_token"] * 1e6
