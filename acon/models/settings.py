"""How to reach one model."""

import re
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from acon.files import Settings

KEEP_KEYS_OUT = "settings go into git, so put the key in an environment variable and name it in api_key_env"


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
    def _holds_no_key(cls, params: dict[str, Any]) -> dict[str, Any]:
        if "api_key" in params:
            raise ValueError(KEEP_KEYS_OUT)
        return params

    @property
    def is_local(self) -> bool:
        return self.model.startswith("local/")
