"""Every hosted model, through LiteLLM. Importing this module takes seconds, so it waits for a real call."""

import os
from typing import Any

from acon.models.failures import explain
from acon.models.reply import REPLY_LIMITS, ModelSetupError, Reply, Request, TransientError, encodable
from acon.models.settings import ModelSettings

# Without these, LiteLLM downloads a price list, headers and tokenizers, and loads any `.env` file it finds.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm

litellm.suppress_debug_info = True
litellm.disable_hf_tokenizer_download = True

# LiteLLM reports these provider failures as an ordinary stop.
FAILED_FINISHES = (
    *("error", "network_error", "abort", "insufficient_system_resource"),
    *("malformed_response", "malformed_function_call"),
)


def send(settings: ModelSettings, request: Request) -> Reply:
    key = _api_key(settings)
    try:
        response = litellm.completion(
            **_adapted(settings.model, request),
            model=settings.model,
            api_base=settings.api_base,
            api_key=key,
            timeout=settings.timeout,
            max_retries=0,
            drop_params=True,
        )
        choice = response.choices[0]
    except Exception as error:
        raise explain(error, settings) from None
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if str(native).lower() in FAILED_FINISHES:
        raise TransientError(f"{settings.model} stopped with {native}")
    message = {"content": None, **choice.message.model_dump(exclude_none=True)}
    if refusal := (message.pop("provider_specific_fields", None) or {}).get("refusal"):
        message["refusal"] = refusal
    usage = response.usage
    return Reply(
        message,
        choice.finish_reason,
        usage.prompt_tokens,
        usage.completion_tokens,
        cache_read=getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0,
        cache_write=getattr(usage, "cache_creation_input_tokens", None) or 0,
    )


def _api_key(settings: ModelSettings) -> str | None:
    """None leaves it to LiteLLM. A key read from a file often ends in a line break."""
    if settings.api_key_env:
        if not (key := os.environ.get(settings.api_key_env, "").strip()):
            raise ModelSetupError(f"Set {settings.api_key_env} to the key for {settings.model}.", 401)
        return key
    if settings.provider != "openai":
        return None
    # A self-hosted server needs no key, but the OpenAI client will not start without one.
    return os.environ.get("OPENAI_API_KEY", "").strip() or ("none" if settings.api_base else None)


def _adapted(model: str, request: Request) -> Request:
    request = {**request, "messages": encodable(request["messages"])}
    if request.get("tools"):
        # LiteLLM would drop the tools of a model that its list lacks, and the agent would fail every task.
        request["allowed_openai_params"] = ["tools", *request.get("allowed_openai_params", ())]
    asked = {name: request[name] for name in ("reasoning_effort", "thinking") if name in request}
    if asked and "claude" in model:
        name, provider, *_ = litellm.get_llm_provider(model)
        sent = litellm.get_optional_params(name, custom_llm_provider=provider, drop_params=True, **asked)
        return _for_thinking(request, sent.get("thinking") or {})
    return request


def _for_thinking(request: Request, thinking: dict[str, Any]) -> Request:
    """While it thinks, Claude refuses a temperature, and a reply limit that its thinking could use up."""
    if thinking.get("type", "disabled") == "disabled":
        return request
    request = {name: value for name, value in request.items() if name not in ("temperature", "top_k")}
    budget = thinking.get("budget_tokens", 0)
    return request | {n: request[n] + budget for n in REPLY_LIMITS if 0 < (request.get(n) or 0) <= budget}
