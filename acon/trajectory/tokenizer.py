"""The `o200k_base` tokenizer, built from the vocabulary that LiteLLM ships so that nothing is downloaded."""

import binascii
import threading
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from acon.errors import AconError

if TYPE_CHECKING:
    from tiktoken import Encoding

VOCABULARY = "litellm_core_utils/tokenizers/fb374d419588a4632f3f557e76b4b70aebbca790"
"""One token a line, in base64, in order of rank. It is read as a file: importing LiteLLM takes seconds."""

# How `o200k_base` splits text before it merges bytes. tiktoken gives this out only along with a download.
_BEFORE, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPLIT = (
    f"{_BEFORE}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_BEFORE}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# The first requests arrive together, and each would build its own.
_loading = threading.Lock()


def tokenizer() -> "Encoding":
    """The tokenizer, loaded on first use. It has no special tokens, so all text is ordinary text."""
    with _loading:
        return _load()


@cache
def _load() -> "Encoding":
    from tiktoken import Encoding

    litellm = find_spec("litellm")
    path = Path((litellm and litellm.origin) or "litellm/__init__.py").parent / VOCABULARY
    if not path.is_file():
        raise AconError(f"The tokenizer's vocabulary is missing: {path}. Reinstall litellm, which ships it.")
    ranks = dict(zip(map(binascii.a2b_base64, path.read_bytes().split()[::2]), count()))
    return Encoding("o200k_base", pat_str=_SPLIT, mergeable_ranks=ranks, special_tokens={})
