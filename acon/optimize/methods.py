"""Every way of proposing a candidate. Whichever is used, `current` moves only through the gate."""

from collections.abc import Callable
from pkgutil import resolve_name

from acon.errors import AconError
from acon.files import suggest
from acon.optimize.lab import Candidate, Lab

Method = Callable[[Lab], Candidate | None]

# Named, not imported, since each loads DSPy and a dry run needs none.
METHODS = {
    "delta": "acon.optimize.search:search",
    "acon": "acon.optimize.published.acon:acon",
    "ace": "acon.optimize.published.ace:ace",
    "pair": "acon.optimize.published.pair:pair",
    "cheatsheet": "acon.optimize.published.cheatsheet:cheatsheet",
}
SHORTENING = ("delta", "acon")


def check_method(name: str) -> None:
    if name not in METHODS:
        raise AconError(f"There is no method {name!r}. {suggest(name, list(METHODS))}")


def load_method(name: str) -> Method:
    method: Method = resolve_name(METHODS[name])
    return method
