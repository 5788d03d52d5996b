"""Every way of proposing a candidate. Whichever is used, `current` moves only through the gate."""

from collections.abc import Callable

from acon.errors import AconError
from acon.files import suggest
from acon.optimize.lab import Candidate, Lab
from acon.optimize.published.ace import ace
from acon.optimize.published.acon import acon
from acon.optimize.published.cheatsheet import cheatsheet
from acon.optimize.published.pair import pair
from acon.optimize.search import search

Method = Callable[[Lab], Candidate | None]

METHODS: dict[str, Method] = {
    "delta": search,
    "acon": acon,
    "ace": ace,
    "pair": pair,
    "cheatsheet": cheatsheet,
}
SHORTENING = ("delta", "acon")


def method_named(name: str) -> Method:
    if name.lower() not in METHODS:
        raise AconError(f"There is no method {name!r}. {suggest(name, list(METHODS))}")
    return METHODS[name.lower()]
