"""How to reach one model."""

import json
import os
import re
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from acon.files import Settings

KEEP_KEYS_OUT = "settings go into git, so put the key in an environment variable and name it in api_key_env"
KEY_PARAM = re.compile(
    r'(?:api.?key|secret_access_key|client_secret|(?:session|azure_ad|access|auth)_token|authorization)": "',
    re.IGNORECASE,
)
USUAL_WINDOW = 128_000
LOCAL_WINDOW = 8192
SET_BY_ACON = ("model", "api_base", "timeout", "max_retries", "drop_params", "stream")


class ModelSettings(Settings):
    model: str
    """A LiteLLM name, or `local/` and a Hugging Face repository or a path."""
    api_base: str | None = None
    api_key_env: str | None = None
    """The environment variable that holds the key, where it is not the provider's usual one."""
    timeout: PositiveFloat = 180
    """Seconds allowed for one attempt at one call."""
    attempts: PositiveInt = 6
    window: PositiveInt | None = None
    """The model's context window in tokens."""
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    """US dollars per million tokens, for a model whose price LiteLLM does not list."""
    params: dict[str, Any] = {}
    """Sent with every call, such as `temperature` or `reasoning_effort`."""

    @field_validator("model")
    @classmethod
    def _is_named(cls, model: str) -> str:
        if not model.strip():
            raise ValueError("name a model, such as openai/gpt-4.1-mini")
        return model.strip()

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        """Errors repeat the name, so a key that was pasted here must not get that far."""
        if name is not None and (not name.isidentifier() or re.search(r"[^\W_]{24}", name)):
            raise ValueError("give the name of an environment variable, such as MY_KEY, and not the key")
        return name

    @field_validator("api_base")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"https?://[^/\s]", url):
            raise ValueError("give a whole URL, such as http://localhost:8000/v1")
        if url and re.match(r"\w+://[^/]*@|.*[?&][\w-]*(key|token|sig)=", url, re.IGNORECASE):
            raise ValueError(KEEP_KEYS_OUT)
        return url

    @field_validator("params")
    @classmethod
    def _can_be_sent(cls, params: dict[str, Any]) -> dict[str, Any]:
        if KEY_PARAM.search(json.dumps(params, default=str)):
            raise ValueError(KEEP_KEYS_OUT)
        if name := next((name for name in SET_BY_ACON if name in params), None):
            remedy = "move it out of params" if name in cls.model_fields else "remove it from params"
            raise ValueError(f"acon sets {name} itself, so {remedy}")
        return params

    @property
    def provider(self) -> str:
        """Empty for a bare name, such as `gpt-4.1`."""
        return self.model.partition("/")[0] if "/" in self.model else ""

    @property
    def is_local(self) -> bool:
        return self.provider == "local"

    @property
    def context_window(self) -> int:
        """The `window` setting, or else a size that is usual for this kind of model."""
        return self.window or (LOCAL_WINDOW if self.is_local else USUAL_WINDOW)

    def endpoint_variables(self) -> dict[str, str]:
        """The environment variables from which LiteLLM may take this model's endpoint."""
        owners = "|".join(re.findall("[A-Z]{3,}", self.provider.upper())) or "OPENAI|ANTHROPIC"
        names = re.compile(rf".*_API_BASE|.*(?:{owners}).*_(?:URL|ENDPOINT|HOST)")
        return {name: value for name, value in os.environ.items() if value and names.fullmatch(name)}
