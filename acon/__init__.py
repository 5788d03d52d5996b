"""Tune the guideline that an agent's summarizer follows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acon.api import Workspace
    from acon.compress.compressor import Compressor
    from acon.errors import AconError

__all__ = ["AconError", "Compressor", "Workspace"]

_MODULES = {"AconError": "acon.errors", "Compressor": "acon.compress.compressor", "Workspace": "acon.api"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that commands which do not need it start at once."""
    if name not in _MODULES:
        raise AttributeError(f"module 'acon' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
