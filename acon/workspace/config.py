"""`acon.toml`."""

import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from acon.compress.settings import CompressSettings
from acon.errors import AconError
from acon.files import FORMAT, MAX_NESTING, Settings, check_merged, read_text, suggest, too_deep, validate
from acon.logs.source import check_nesting
from acon.models.meter import Limits
from acon.models.settings import ModelSettings
from acon.rollout.settings import RolloutSettings

Role = Literal["agent", "compressor", "reflector", "curator", "judge"]
ROLES: tuple[Role, ...] = get_args(Role)
Share = Annotated[float, Field(gt=0, lt=1)]
DEFAULT_CONTEXT_BUDGET = 8000
LIMITS = ("max_calls", "max_tokens", "max_cost")
SYNTAX = (
    'Write each setting once, as name = 8000 or name = "text", with plain spaces and quotes, and / in paths.'
)
# Parsing a key takes memory that grows with the square of its dots.
_DEEP_KEY = re.compile(rf"""(?:\.[\w"' -]+){{{MAX_NESTING}}}""")


class RoleSettings(Settings):
    """A role that is left out uses the workspace's model, and the judge the reflector's."""

    agent: ModelSettings | None = None
    compressor: ModelSettings | None = None
    reflector: ModelSettings | None = None
    curator: ModelSettings | None = None
    judge: ModelSettings | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class CollectSettings(Settings):
    """Which parts of the logs are examined, and how pairs are confirmed."""

    tasks: PositiveInt = 400
    """The most logged tasks that are scored."""
    boundaries: PositiveInt = 8
    """The most boundaries of one task at which facts are scored."""
    span_tokens: PositiveInt = 16_000
    """The room for history under which those boundaries are placed, if the context budget leaves more."""
    confirm_at: Share = 0.92
    """The probability that one boundary did the harm, at which a pair is confirmed."""
    reruns: PositiveInt = 20
    """The most reruns of one pair."""
    enough_pairs: PositiveInt = 4
    """How many pairs with one source are confirmed before the rest are left."""
    patience: PositiveInt = 24
    """After this many pairs in a row that are not confirmed, the rest are left."""


class OptimizeSettings(Settings):
    """The search and the test. The three limits hold for every command."""

    max_calls: PositiveInt | None = None
    max_tokens: PositiveInt = 5_000_000
    max_cost: PositiveFloat | None = None
    playbook_tokens: PositiveInt = 1000
    """The most that a playbook may grow to."""
    margin: Share = 0.05
    """How far below its parent's score the interval of a `leaner` version may reach."""
    runs: PositiveInt = 400
    """The most live runs or replays for one `optimize`, the held-out test included."""
    search_share: Share = 0.4
    """The share of those runs that the search may use."""
    rounds: PositiveInt = 2
    candidates: PositiveInt = 2
    """How many sets of deltas the curator writes in a round."""
    samples: PositiveInt = 24
    """The most training samples that a candidate is scored on."""
    learn_at: Share = 0.66
    """Like `confirm_at`, for pairs that the search finds. It can be lower, since the test follows."""
    false_accept: Annotated[float, Field(gt=0, le=0.05)] = 0.05
    """The chance that any candidate with no effect replaces a given parent."""


TABLES: dict[str, type[Settings]] = {
    "models": RoleSettings,
    "compress": CompressSettings,
    "rollout": RolloutSettings,
    "collect": CollectSettings,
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
    collect: CollectSettings = Field(default_factory=CollectSettings)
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

    def limits(self, given: dict[str, Any]) -> Limits:
        """Give a command's limits: those that it was `given`, or else those of this file."""
        if unknown := given.keys() - set(LIMITS):
            raise AconError(f"There is no option {min(unknown)!r}. {suggest(min(unknown), list(LIMITS))}")
        chosen = (getattr(self.optimize, name) if given.get(name) is None else given[name] for name in LIMITS)
        return Limits(*(math.inf if most is None else most for most in chosen))

    def model_for(self, role: Role) -> ModelSettings:
        """Give a role's own settings, filled in from the workspace's model."""
        shared = self.model_dump(include=set(ModelSettings.model_fields))
        own: ModelSettings | None = getattr(self.models, role)
        if own is None and role == "judge":
            return self.model_for("reflector")
        if own is None:
            return ModelSettings(**shared)
        inherited = {"timeout", "attempts"}
        # Otherwise naming a second model of a private endpoint would send the logs to the provider.
        same_provider = own.model.partition("/")[0] == self.model.partition("/")[0]
        if not own.api_base and (same_provider or (self.api_base and "/" not in own.model)):
            inherited |= set(shared) if own.model == self.model else {"api_base", "api_key_env"}
        return own.model_copy(update={name: shared[name] for name in inherited - own.model_fields_set})


def read_config(path: Path) -> Config:
    """Read and check `acon.toml`."""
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
