"""Keeping model providers' keys from an agent, while its tools keep theirs."""

import os
from collections.abc import Collection, Iterable

from acon.models.settings import ModelSettings

PROVIDERS = (
    "ANTHROPIC AZURE AZURE_AI AZURE_OPENAI CEREBRAS COHERE DASHSCOPE DEEPINFRA DEEPSEEK FIREWORKS "
    "FIREWORKS_AI GEMINI GOOGLE GROQ HUGGINGFACE LITELLM_PROXY MISTRAL MOONSHOT OPENAI OPENROUTER "
    "PERPLEXITYAI TOGETHER TOGETHERAI XAI"
)
TOKENS = ("ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_AD_TOKEN", "OPENAI_ADMIN_KEY")
# These also open a cloud's other services, so they are withheld only where they open the model.
CLOUD_KEYS = {
    "BEDROCK": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "VERTEX_AI": ("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_CREDENTIALS"),
    "HUGGINGFACE": ("HF_TOKEN",),
}
MIN_KEY_CHARACTERS = 12


def key_names(settings: ModelSettings) -> list[str]:
    """Name the environment variables that may hold a key for this model, or for any usual provider."""
    provider = settings.provider.upper()
    usual = [f"{name}_API_KEY" for name in (provider, *PROVIDERS.split())]
    return [*usual, *TOKENS, *CLOUD_KEYS.get(provider, ()), *filter(None, [settings.api_key_env])]


def key_values(names: Iterable[str]) -> list[str]:
    """Read the keys in these variables, apart from stand-ins such as `none`."""
    values = (os.environ.get(name, "").strip() for name in names)
    return [value for value in values if len(value) >= MIN_KEY_CHARACTERS]


def environment_without(names: Collection[str]) -> dict[str, str]:
    """Copy the environment without these variables, and without any that holds a copy of their values."""
    keys = key_values(names)
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }
