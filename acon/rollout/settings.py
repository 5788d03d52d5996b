"""How agents are run."""

from pydantic import PositiveFloat

from acon.files import Settings


class RolloutSettings(Settings):
    timeout: PositiveFloat = 1800
    """Seconds allowed for one run of one task."""
