"""`acon.toml`."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from acon.compress.settings import CompressSettings
from acon.errors import AconError
from acon.files import FORMAT, MAX_NESTING, Settings, check_merged, read_text, too_deep, validate
from acon.logs.source import check_nesting
from acon.models.settings import ModelSettings
from acon.rollout.settings import RolloutSettings

Role = Literal["agent", "compressor", "reflector", "curator"]
ROLES: tuple[Role, ...] = get_args(Role)
Share = Annotated[float, Field(gt=0, lt=1)]
DEFAULT_CONTEXT_BUDGET = 8000
SYNTAX = (
    'Write each setting once, as name = 8000 or name = "text", with plain spaces and quotes, and / in paths.'
)
# Parsing a key takes memory that grows with the square of its dots.
_DEEP_KEY = re.compile(rf"""(?:\.[\w"' -]+){{{MAX_NESTING}}}""")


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


TABLES: dict[str, type[Settings]] = {
    "models": RoleSettings,
    "compress": CompressSettings,
    "rollout": RolloutSettings,
    "optimize": OptimizeSettings,
}


class Config(ModelSettings):
    """Model settings at the top level describe the workspace's model."""

    format: int = Field(FORMAT, le=FORMAT)
    context_budget: PositiveInt = DEFAULT_CONTEXT_BUDGET
    concurrency: PositiveInt = 8
    target: str = "guideline"
    """Where the guideline will ship, so that the same rendering is measured."""
    models: RoleSettings = Field(default_factory=RoleSettings)
    compress: CompressSettings = Field(default_factory=CompressSettings)
    rollout: RolloutSettings = Field(default_factory=RolloutSettings)
    optimize: OptimizeSettings = Field(default_factory=OptimizeSettings)

    @model_validator(mode="before")
    @classmethod
    def _in_their_tables(cls, data: Any) -> Any:
        """A line added at the end of the file falls into whichever table comes last."""
        homes = {key: f"under [{name}]" for name, kind in TABLES.items() for key in kind.model_fields}
        homes |= dict.fromkeys(cls.model_fields, "at the top, before any [table]")
        for kind, table in [(cls, data), *((kind, data.get(name)) for name, kind in TABLES.items())]:
            for key in table if isinstance(table, dict) else ():
                if key in homes and key not in kind.model_fields:
                    raise ValueError(f"the setting {key!r} belongs {homes[key]}.")
        return data

    def model_for(self, role: Role) -> ModelSettings:
        shared = self.model_dump(include=set(ModelSettings.model_fields))
        own: ModelSettings | None = getattr(self.models, role)
        if own is None:
            return ModelSettings(**shared)
        inherited = {"timeout", "attempts"}
        # Otherwise naming a second model of a private endpoint would send the logs to the provider.
        same_provider = own.model.partition("/")[0] == self.model.partition("/")[0]
        if not own.api_base and (same_provider or (self.api_base and "/" not in own.model)):
            inherited |= set(shared) if own.model == self.model else {"api_base", "api_key_env"}
        return own.model_copy(update={name: shared[name] for name in inherited - own.model_fields_set})


def read_config(path: Path) -> Config:
    text = read_text(path)
    check_merged(text, path)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        check_nesting(settings := tomllib.loads(text))
    except RecursionError:
        raise AconError(f"{too_deep(path)}.") from None
    except ValueError as error:
        raise AconError(f"{path} is not valid TOML: {error}. {SYNTAX}") from None
    return validate(Config, settings, path)
