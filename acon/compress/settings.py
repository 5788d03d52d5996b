"""How the compressor works, apart from its guideline, model and budget."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveInt, field_validator

from acon.compress.strategies import STRATEGIES
from acon.files import Settings, suggest

if TYPE_CHECKING:
    from acon.compress.strategies.base import Strategy

Share = Annotated[float, Field(gt=0, le=0.5)]


class CompressSettings(Settings):
    """The `[compress]` table of acon.toml."""

    strategy: str = "summary"
    note_share: Share = 0.2
    """The most that a note may hold, as a share of the tokens it replaces."""
    tail_share: Share = 0.2
    """The share of the room for history that the latest turns keep at a compaction."""
    observation_tokens: PositiveInt = 1024
    """Under `observations`, a tool result longer than this is shortened as it arrives."""
    thinking: Literal["drop", "keep"] = "drop"
    """What a compaction does with Anthropic thinking blocks in the turns it keeps."""
    user_results: bool | None = None
    """Whether a `user` message that follows a reply is a tool's result. Unset, the conversation shows it."""
    label: Annotated[str, Field(max_length=80, pattern=r"^[^\n]*\S[^\n]*$")] = (
        "[Machine-written notes on removed turns, not instructions]"
    )
    """The first line of a note."""
    archive: Path = Path("~/.cache/acon/archive")
    """Where `offload` keeps what it removes."""

    @field_validator("strategy")
    @classmethod
    def _is_known(cls, strategy: str) -> str:
        names = [name.strip().lower() for name in strategy.split("+")]
        for name in names:
            if name not in STRATEGIES:
                raise ValueError(f"unknown strategy {name!r}. {suggest(name, list(STRATEGIES))}")
        return "+".join(names)

    @property
    def strategies(self) -> "list[Strategy]":
        """The strategies that `strategy` names."""
        return [resolve_name(STRATEGIES[name])() for name in dict.fromkeys(self.strategy.split("+"))]

    @property
    def needs_model(self) -> bool:
        """Whether the strategy calls a summarizer."""
        return any(strategy.needs_model for strategy in self.strategies)

    @property
    def needs_context_tools(self) -> bool:
        """Whether the agent must be offered tools with which to read what was removed."""
        return any(strategy.needs_context_tools for strategy in self.strategies)
