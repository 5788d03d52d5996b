"""`local/` models, run in this process by llama.cpp."""

import os
import secrets
import threading
from functools import cache
from pathlib import Path
from typing import Any

from acon.files import digest
from acon.models.local import constraints
from acon.models.reply import ContextOverflowError, ModelError, ModelSetupError, Reply, Request
from acon.models.settings import ModelSettings

try:
    import huggingface_hub
    import xllamacpp

    from acon.models.local.convert import convert
except ImportError:
    raise ModelSetupError(
        "local/ models need the `local` extra: run `pip install '.[local]'` in acon's folder."
    ) from None

DEFAULT_REPLY_TOKENS = 1024
PROMPT_CACHE_MIB = 1024
TINY_MODEL_BYTES = 2_000_000_000
CHECKPOINT = ["*.json", "*.jinja", "*.safetensors"]

# Parallel requests are no faster on a CPU, and taking turns lets each reuse the last one's prefix.
_turn = threading.RLock()


def fingerprint(model: str) -> str:
    """Changes when the weights behind a name do."""
    with _turn:
        return _stamp(_weights(model))


def send(settings: ModelSettings, request: Request) -> Reply:
    """Answer a request, held to its `expect` if it has one."""
    body = {name: value for name, value in request.items() if name != "expect"}
    expect = request.get("expect", {})
    with _turn:
        is_tiny = _gguf(_weights(settings.model)).stat().st_size <= TINY_MODEL_BYTES
    if "json" in expect:
        return _complete(settings, body | constraints.as_json(expect["json"], is_tiny=is_tiny))
    if "words" not in expect or not is_tiny:
        return _complete(settings, body)
    for sentences in constraints.sentence_counts(expect["words"]):
        reply = _complete(settings, body | constraints.as_sentences(expect["opening"], sentences))
        if reply.finish != "length":
            break
    return reply


def _complete(settings: ModelSettings, request: Request) -> Reply:
    body = {"max_tokens": DEFAULT_REPLY_TOKENS, "t_max_predict_ms": int(settings.timeout * 1000), **request}
    with _turn:
        answer = _server(settings.model, settings.context_window).handle_chat_completions(body)
    if "choices" not in answer:
        error = answer.get("error", answer)
        kind = ContextOverflowError if error.get("type") == "exceed_context_size_error" else ModelError
        raise kind(f"{settings.model} failed: {error.get('message')}", 400)
    choice, usage = answer["choices"][0], answer["usage"]
    return Reply(
        choice["message"], choice["finish_reason"], usage["prompt_tokens"], usage["completion_tokens"]
    )


@cache
def _server(model: str, window: int) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(_gguf(_weights(model)))
    params.n_ctx, params.n_parallel = window, 1
    params.verbosity, params.warmup = -1, False
    params.cache_ram_mib = PROMPT_CACHE_MIB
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
        return _file(f"{owner}/{repository}", file) if file else _checkpoint(name)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelSetupError(
            f"{name} is neither a path nor a model that Hugging Face serves ({cause}). "
            "Name local/OWNER/REPOSITORY, local/OWNER/REPOSITORY/FILE.gguf or local/PATH."
        ) from None


def _file(repository: str, name: str) -> Path:
    return _cached(repository, name) or Path(huggingface_hub.hf_hub_download(repository, name))


def _checkpoint(repository: str) -> Path:
    # One that was converted once was whole then.
    if (config := _cached(repository, "config.json")) and _converted(config.parent).exists():
        return config.parent
    return Path(huggingface_hub.snapshot_download(repository, allow_patterns=CHECKPOINT))


def _cached(repository: str, name: str) -> Path | None:
    """Unlike a download of a file that is already there, this uses no network."""
    found = huggingface_hub.try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def _converted(weights: Path) -> Path:
    return huggingface_hub.cached_assets_path("acon", "gguf") / f"{_stamp(weights)}.gguf"


def _stamp(weights: Path) -> str:
    files = [weights] if weights.is_file() else sorted(weights.glob("*.safetensors"))
    # The Hub's cache names each file by its content; elsewhere the time of change has to do.
    return digest([f.resolve().name if f.is_symlink() else (f.name, f.stat().st_mtime_ns) for f in files], 16)


def _gguf(weights: Path) -> Path:
    if weights.is_file():
        return weights
    if not (converted := _converted(weights)).exists():
        convert(weights, converted)
    return converted
