"""Replacing credentials with placeholders that are the same wherever the credential is the same."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from acon.trajectory.credentials import compiled, find_credentials
from acon.trajectory.named_secrets import NAME

if TYPE_CHECKING:
    from acon.trajectory.records import Trajectory

# Shorter or plainer passwords, such as `postgres`, are also ordinary words.
_DISTINCTIVE = re.compile(rb"(?=.*[A-Za-z])(?=.*[^A-Za-z_.-]).{8,200}")
_is_secret_field = lru_cache(maxsize=4096)(re.compile(rf"[\w-]{{0,40}}{NAME}").fullmatch)


def redact(text: str) -> str:
    """The text with a placeholder for each credential."""
    return _redact(text, {})


def redact_trajectory(trajectory: "Trajectory") -> "Trajectory":
    """Redact all of a run. A password that is named once is also replaced where it stands alone."""
    found: dict[bytes, bytes] = {}
    trajectory = _map_trajectory(trajectory, lambda text: _redact(text, found))
    if known := sorted(filter(_DISTINCTIVE.fullmatch, found), key=len, reverse=True)[:1000]:
        again = compiled(b"|".join(map(re.escape, known)))
        return _map_trajectory(trajectory, lambda text: _text(again.sub(lambda m: found[m[0]], _bytes(text))))
    return trajectory


def _redact(text: str, found: dict[bytes, bytes]) -> str:
    if len(text) < 10:
        return text
    data, parts, done = _bytes(text), [], 0
    for start, end, secret in find_credentials(data):
        # The digit makes a placeholder count as an id, so that it can be a need.
        placeholder = b"REDACTED_0" + hashlib.sha256(secret).hexdigest()[:7].encode()
        parts += [data[done:start], found.setdefault(secret, placeholder)]
        done = end
    return _text(b"".join([*parts, data[done:]])) if parts else text


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _map_trajectory(trajectory: "Trajectory", change: Callable[[str], str]) -> "Trajectory":
    changed = {
        name: _map(getattr(trajectory, name), change) for name in ("task", "messages", "tools", "fields")
    }
    compactions = [c.model_copy(update={"summary": _map(c.summary, change)}) for c in trajectory.compactions]
    return trajectory.model_copy(update={**changed, "compactions": compactions})


def _map(data: Any, change: Callable[[str], str], name: str = "") -> Any:
    """Change every string in parsed JSON. One under a name such as `password` is changed beside its name."""
    if isinstance(data, str):
        if _is_secret_field(name):
            return change(f'{name}: "{data}"').removeprefix(f'{name}: "').removesuffix('"')
        return change(data)
    if isinstance(data, dict):
        # A lone surrogate can be stored in a value, but not in a key.
        return {key.encode(errors="replace").decode(): _map(item, change, key) for key, item in data.items()}
    return [_map(item, change) for item in data] if isinstance(data, list) else data
