"""How agents are run."""

from pydantic import PositiveFloat

from acon.files import Settings


class RolloutSettings(Settings):
    """The `[rollout]` table of acon.toml."""

    timeout: PositiveFloat = 1800
    """Seconds allowed for one run of one task."""
    ray: str | None = None
    """The address of a Ray cluster to run agents on, or `local` to start one."""
