"""Every way of proposing a candidate. Whichever is used, `current` moves only through the gate."""

from acon.errors import AconError
from acon.files import suggest

# Named, not imported, since each loads DSPy and a dry run needs none.
METHODS = {
    "delta": "acon.optimize.loop:search",
    "acon": "acon.optimize.baselines.acon:acon",
    "ace": "acon.optimize.baselines.ace:ace",
    "pair": "acon.optimize.baselines.pair:pair",
    "cheatsheet": "acon.optimize.baselines.cheatsheet:cheatsheet",
}
SHORTENING = {
    "delta": "acon.optimize.loop:shorten",
    "acon": "acon.optimize.baselines.acon:acon_shorten",
}


def check_method(name: str) -> None:
    """Refuse a name that is no method."""
    if name not in METHODS:
        raise AconError(f"There is no method {name!r}. {suggest(name, list(METHODS))}")
