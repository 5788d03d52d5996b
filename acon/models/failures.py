"""What a failure inside LiteLLM means for the command. Providers disagree on statuses, so words count too."""

import os
import re
from contextlib import suppress

from acon.models.reply import (
    CallError,
    ContextOverflowError,
    ModelError,
    ModelSetupError,
    TransientError,
    UnreachableError,
)
from acon.models.settings import ModelSettings

QUOTED_CHARACTERS = 400

WRONG_NAME = re.compile(
    r"Provider NOT provided|invalid model(?: name| id|:)|not a valid model|model not exist|unknown model"
    r"|model identifier is invalid|does not have access to model",
    re.IGNORECASE,
)
WRONG_KEY = re.compile(
    r"Missing credentials|api_key client option|(?:missing|incorrect|invalid)(?: \w+)? API key"
    r"|header 'Authorization'",
    re.IGNORECASE,
)
NO_CREDIT = re.compile("insufficient_quota|credit balance is too low")
# OpenAI calls it a rate limit if one request is larger than a minute's allowance. No wait helps.
OVERFLOW = re.compile("exceeds the context window|request.too.large", re.IGNORECASE)
FLAGGED = re.compile("input was flagged")
NO_SERVER = re.compile(
    "Connection (?:error|refused)|service not known|nodename nor servname|name resolution|Received: '<"
)
ASKED_WAIT = re.compile(r"(?:retry|try again) in (\d+(?:\.\d+)?)s")

WRAPPERS = re.compile(r"\A(?:[\w.]+(?:Error|Exception)(?::| -) )+")
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


def explain(error: Exception, settings: ModelSettings) -> CallError:
    status = getattr(error, "status_code", 502)
    cause = _cause(error, settings)
    said = f"{settings.model} failed: {cause}"
    if type(error).__name__ == "ContextWindowExceededError" or status == 413 or OVERFLOW.search(cause):
        return ContextOverflowError(said, 400)
    if remedy := _remedy(status, f"{cause} {_code(error)}", settings):
        return ModelSetupError(f"{said}\n{remedy}", status)
    if status in (400, 403, 422):
        return ModelError(said, status)
    kind = UnreachableError if NO_SERVER.search(cause) else TransientError
    return kind(said, status if status >= 400 else 502, _asked_wait(error))


def _remedy(status: int, cause: str, settings: ModelSettings) -> str | None:
    """For a failure that every call would meet."""
    if status in (404, 405) or WRONG_NAME.search(cause):
        return "Check the model's name, such as openai/gpt-4.1-mini, and its api_base."
    if status == 402 or NO_CREDIT.search(cause):
        return "Add credit to the provider's account, and run this again."
    if (status in (401, 403) and not FLAGGED.search(cause)) or WRONG_KEY.search(cause):
        usual = f"{settings.provider.upper() or 'PROVIDER'}_API_KEY"
        return f"Check the provider's key, usually in {settings.api_key_env or usual}."
    return None


def _cause(error: Exception, settings: ModelSettings) -> str:
    """The provider's own words on one line, without the key that it may quote."""
    text = str(error).partition("Traceback (most")[0]
    for name, value in os.environ.items():
        if len(key := value.strip()) >= 8 and (
            SECRET_NAME.search(name.upper()) or name == settings.api_key_env
        ):
            text = text.replace(key, f"[{name}]")
    text = re.sub(r"://[^/\s@]+@", "://", " ".join(text.split()))
    return WRAPPERS.sub("", text)[:QUOTED_CHARACTERS]


def _code(error: BaseException | None) -> object:
    """Older LiteLLM releases leave the provider's code on the error that they wrapped."""
    body = getattr(error, "body", None)
    return body.get("code") if isinstance(body, dict) else error and _code(error.__context__)


def _asked_wait(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    return float(asked[1]) if (asked := ASKED_WAIT.search(str(error))) else 0
