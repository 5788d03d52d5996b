"""`acon.toml`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from acon.compress.settings import CompressSettings
from acon.errors import AconError
from acon.files import FORMAT, Settings, check_merged, read_text, validate
from acon.models.settings import ModelSettings
from acon.rollout.settings import RolloutSettings

Role = Literal["agent", "compressor", "reflector", "curator"]
ROLES: tuple[Role, ...] = get_args(Role)
Share = Annotated[float, Field(gt=0, lt=1)]
DEFAULT_CONTEXT_BUDGET = 8000


class RoleSettings(Settings):
    """A role that is left out uses the workspace's model."""

    agent: ModelSettings | None = None
    compressor: ModelSettings | None = None
    reflector: ModelSettings | None = None
    curator: ModelSettings | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class OptimizeSettings(Settings):
    max_calls: PositiveInt | None = None
    max_tokens: PositiveInt = 5_000_000
    max_cost: PositiveFloat | None = None
    playbook_tokens: PositiveInt = 1000
    """The most that a playbook may grow to."""
    margin: Share = 0.05
    """How far below its parent's score the interval of a `leaner` version may reach."""
    runs: PositiveInt = 400
    """The most live runs or replays for one `optimize`, the held-out test included."""


class Config(ModelSettings):
    """Model settings at the top level describe the workspace's model."""

    format: int = FORMAT
    context_budget: PositiveInt = DEFAULT_CONTEXT_BUDGET
    concurrency: PositiveInt = 8
    target: str = "guideline"
    """Where the guideline will ship, so that the same rendering is measured."""
    models: RoleSettings = Field(default_factory=RoleSettings)
    compress: CompressSettings = Field(default_factory=CompressSettings)
    rollout: RolloutSettings = Field(default_factory=RolloutSettings)
    optimize: OptimizeSettings = Field(default_factory=OptimizeSettings)

    def model_for(self, role: Role) -> ModelSettings:
        shared = self.model_dump(include=set(ModelSettings.model_fields))
        own: ModelSettings | None = getattr(self.models, role)
        if own is None:
            return ModelSettings(**shared)
        inherited = {"timeout", "attempts"}
        # Otherwise naming a second model of a private endpoint would send the logs to the provider.
        if not own.api_base and own.model.partition("/")[0] == self.model.partition("/")[0]:
            inherited |= set(shared) if own.model == self.model else {"api_base", "api_key_env"}
        return own.model_copy(update={name: shared[name] for name in inherited - own.model_fields_set})


def read_config(path: Path) -> Config:
    text = read_text(path)
    check_merged(text, path)
    try:
        return validate(Config, tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AconError(f"{path} is not valid TOML: {error}. Text values go in double quotes.") from None
