"""Which strategies can run outside the agent."""

from acon.compress.settings import CompressSettings
from acon.errors import AconError


def check_strategy(settings: CompressSettings) -> None:
    """Refuse a strategy that only works if the agent calls its tools."""
    if settings.needs_context_tools:
        raise AconError(
            "The offload strategy needs an agent that calls its memory tools, which acon cannot add from "
            "outside. Choose another strategy under [compress] in acon.toml."
        )
