"""`local/` models, run in this process by llama.cpp."""

import os
import secrets
import threading
from functools import cache
from pathlib import Path
from typing import Any

from acon.files import digest
from acon.models.reply import ContextOverflowError, ModelError, ModelSetupError, Reply, Request
from acon.models.settings import ModelSettings

try:
    import huggingface_hub
    import xllamacpp

    from acon.models.convert import convert
except ImportError:
    raise ModelSetupError(
        "local/ models need the `local` extra: run `pip install '.[local]'` in acon's folder."
    ) from None

DEFAULT_WINDOW = 8192
DEFAULT_REPLY_TOKENS = 1024
SENTENCE_WORDS = 16

# Parallel requests are no faster on a CPU, and taking turns lets each reuse the last one's prefix.
_turn = threading.RLock()


def fingerprint(model: str) -> str:
    """Changes when the weights behind a name do."""
    with _turn:
        return _stamp(_weights(model))


def send(settings: ModelSettings, request: Request) -> Reply:
    body = {"max_tokens": DEFAULT_REPLY_TOKENS, "t_max_predict_ms": int(settings.timeout * 1000), **request}
    if words := body.pop("prose_words", None):
        body |= _prose(words)
    with _turn:
        answer = _server(settings.model, settings.window or DEFAULT_WINDOW).handle_chat_completions(body)
    if "choices" not in answer:
        error = answer.get("error", answer)
        kind = ContextOverflowError if error.get("type") == "exceed_context_size_error" else ModelError
        raise kind(f"{settings.model} failed: {error.get('message')}", 400)
    choice, usage = answer["choices"][0], answer["usage"]
    return Reply(
        choice["message"], choice["finish_reason"], usage["prompt_tokens"], usage["completion_tokens"]
    )


def _prose(words: int) -> Request:
    """Whole sentences of about that many words in all. Left free, small models copy or loop until cut off."""
    sentences = max(2, round(words / SENTENCE_WORDS))
    grammar = f"""root ::= sentence (" " sentence){{0,{sentences - 1}}}
sentence ::= word (" " word){{2,{2 * SENTENCE_WORDS}}} "."
word ::= [^ \\n<>{{}}]{{0,40}} [^ \\n<>{{}}.!?:]"""
    return {"grammar": grammar, "max_tokens": 6 * words + 64}


@cache
def _server(model: str, window: int) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(_gguf(_weights(model)))
    params.n_ctx, params.n_parallel = window, 1
    params.verbosity, params.warmup = -1, False
    if threads := os.environ.get("ACON_THREADS"):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    # The engine always opens a port. Nobody is told this key, so nobody can use it.
    params.hostnames, params.api_keys, params.ui = ["127.0.0.1"], [secrets.token_hex()], False
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelSetupError(f"llama.cpp cannot load {model}: {error}") from None


@cache
def _weights(model: str) -> Path:
    """A GGUF file or a checkpoint folder, downloaded if need be."""
    name = model.removeprefix("local/")
    if (path := Path(name).expanduser()).exists():
        return path
    owner, repository, file = [*name.split("/", 2), "", ""][:3]
    try:
        if file:
            return Path(huggingface_hub.hf_hub_download(f"{owner}/{repository}", file))
        return Path(
            huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "*.jinja", "*.safetensors"])
        )
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelSetupError(
            f"{name} is neither a path nor a model that Hugging Face serves ({cause}). "
            "Name local/OWNER/REPOSITORY, local/OWNER/REPOSITORY/FILE.gguf or local/PATH."
        ) from None


def _stamp(weights: Path) -> str:
    files = [weights] if weights.is_file() else sorted(weights.glob("*.safetensors"))
    # The Hub's cache names each file by its content; elsewhere the time of change has to do.
    return digest([f.resolve().name if f.is_symlink() else (f.name, f.stat().st_mtime_ns) for f in files], 16)


def _gguf(weights: Path) -> Path:
    if weights.is_file():
        return weights
    converted = huggingface_hub.cached_assets_path("acon", "gguf") / f"{_stamp(weights)}.gguf"
    if not converted.exists():
        convert(weights, converted)
    return converted
