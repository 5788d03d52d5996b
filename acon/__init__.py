"""Tune the guideline that an agent's summarizer follows."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acon.compress.compressor import Compressor

__all__ = ["Compressor"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that commands which compress nothing start at once."""
    if name != "Compressor":
        raise AttributeError(f"module 'acon' has no attribute {name!r}")
    from acon.compress.compressor import Compressor

    return Compressor
