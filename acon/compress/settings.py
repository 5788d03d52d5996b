"""How the compressor works, apart from its guideline, model and budget."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, field_validator

from acon.files import Settings, suggest

# A strategy is its steps, and `+` joins strategies. Removing old turns is always the last resort.
STRATEGIES = {
    "summary": {"summarize"},
    "window": set(),
    "mask": {"mask"},
    "hybrid": {"mask", "summarize"},
    "offload": {"archive"},
    "observations": {"shorten"},
}
Share = Annotated[float, Field(gt=0, le=0.5)]


class CompressSettings(Settings):
    strategy: str = "summary"
    note_share: Share = 0.2
    """The most that a note may hold, as a share of the tokens it replaces."""
    tail_share: Share = 0.2
    """The share of the room for history that the latest turns keep at a compaction."""
    observation_tokens: PositiveInt = 1024
    """Under `observations`, a tool result longer than this is shortened as it arrives."""
    thinking: Literal["drop", "keep"] = "drop"
    """What a compaction does with Anthropic thinking blocks in the turns it keeps."""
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
    def steps(self) -> set[str]:
        return {step for name in self.strategy.split("+") for step in STRATEGIES[name]}
