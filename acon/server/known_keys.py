"""Removing the API keys that acon itself holds, which may be of a form that nothing marks as a credential."""

import json
from collections.abc import Iterable

from acon.trajectory.records import Trajectory
from acon.trajectory.redact import redact_trajectory

MIN_KEY_CHARACTERS = 8
"""A shorter key is a stand-in such as `none`, and also an ordinary word."""


def without_keys(data: bytes, keys: Iterable[str]) -> bytes:
    """Replace each of `keys` in JSON text, where a tool call's arguments escape it a second time."""
    for key in sorted((key for key in keys if len(key) >= MIN_KEY_CHARACTERS), key=len, reverse=True):
        once = json.dumps(key)[1:-1]
        data = data.replace(json.dumps(once)[1:-1].encode(), b"[key]").replace(once.encode(), b"[key]")
    return data


def safe_to_store(trajectory: Trajectory, keys: Iterable[str]) -> Trajectory:
    """Replace `keys`, and every other credential that can be recognized."""
    data = json.dumps(trajectory.model_dump(), default=str).encode()
    return redact_trajectory(Trajectory(**json.loads(without_keys(data, keys))))
