"""Every hosted model, through LiteLLM. Importing this module takes seconds, so it waits for a real call."""

import os
import re

from acon.models.reply import (
    ContextOverflowError,
    ModelError,
    ModelSetupError,
    Reply,
    Request,
    TransientError,
    UnreachableError,
)
from acon.models.settings import ModelSettings

# Without these, importing LiteLLM downloads a price list and loads any `.env` file it finds.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm

litellm.suppress_debug_info = True

# LiteLLM reports these provider failures as an ordinary stop.
FAILED_FINISHES = ("error", "network_error", "malformed_response", "malformed_function_call", "abort")
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


def listed_prices(model: str) -> tuple[float, float] | None:
    listed = litellm.model_cost.get(model) or litellm.model_cost.get(model.partition("/")[2]) or {}
    if "input_cost_per_token" not in listed or "output_cost_per_token" not in listed:
        return None
    return listed["input_cost_per_token"] * 1e6, listed["output_cost_per_token"] * 1e6


def send(settings: ModelSettings, request: Request) -> Reply:
    key = _api_key(settings)
    try:
        response = litellm.completion(
            **request,
            model=settings.model,
            api_base=settings.api_base,
            api_key=key,
            timeout=settings.timeout,
            max_retries=0,
            drop_params=True,
        )
        choice = response.choices[0]
    except Exception as error:
        raise _explain(error, settings) from None
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if str(native).lower() in FAILED_FINISHES:
        raise TransientError(f"{settings.model} stopped with {native}")
    message = {"content": None, **choice.message.model_dump(exclude_none=True)}
    if refusal := (message.pop("provider_specific_fields", None) or {}).get("refusal"):
        message["refusal"] = refusal
    return Reply(
        message, choice.finish_reason, response.usage.prompt_tokens, response.usage.completion_tokens
    )


def _api_key(settings: ModelSettings) -> str | None:
    if settings.api_key_env:
        if not (key := os.environ.get(settings.api_key_env)):
            raise ModelSetupError(f"Set {settings.api_key_env} to the key for {settings.model}.", 401)
        return key
    # A self-hosted server needs no key, but the OpenAI client will not start without one.
    if settings.api_base and settings.model.startswith("openai/"):
        return os.environ.get("OPENAI_API_KEY") or "none"
    return None


def _explain(error: Exception, settings: ModelSettings) -> Exception:
    status = getattr(error, "status_code", 502)
    cause = _without_secrets(str(error), settings).strip().partition("\n")[0][:400]
    said = f"{settings.model} failed: {cause}"
    if isinstance(error, litellm.ContextWindowExceededError):
        return ContextOverflowError(said, 400)
    if status in (401, 402, 403) or re.search("Missing credentials|api_key client option", cause):
        variable = settings.api_key_env or f"{settings.model.partition('/')[0].upper()}_API_KEY"
        return ModelSetupError(f"{said}\nCheck the provider's key, usually in {variable}.", status)
    if status == 404 or "LLM Provider NOT provided" in cause:
        remedy = "Check the model's name, such as openai/gpt-4.1-mini, and its api_base."
        return ModelSetupError(f"{said}\n{remedy}", status)
    if status in (400, 413, 422):
        return ModelError(said, status)
    kind = UnreachableError if re.search("Connection (error|refused)", cause) else TransientError
    transient = kind(said, status if status >= 400 else 502)
    wait = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    transient.retry_after = int(wait) if wait.isdecimal() else 0
    return transient


def _without_secrets(text: str, settings: ModelSettings) -> str:
    """Providers quote the key that they reject."""
    for name, value in os.environ.items():
        if len(value) >= 8 and (SECRET_NAME.search(name.upper()) or name == settings.api_key_env):
            text = text.replace(value, f"[{name}]")
    return re.sub(r"://[^/\s@]+@", "://", text)
