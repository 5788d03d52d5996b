"""How to reach one model."""

from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from acon.files import Settings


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

    @property
    def is_local(self) -> bool:
        return self.model.startswith("local/")
