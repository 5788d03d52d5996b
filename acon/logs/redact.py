"""Replacing credentials with placeholders that are the same wherever the credential is the same."""

import re
from typing import Any

from acon.files import digest
from acon.trajectory.records import Trajectory

_KEY = re.compile(r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{36,}|AKIA[0-9A-Z]{16})")


def redact(text: str) -> str:
    return _KEY.sub(lambda match: f"REDACTED_{digest(match[0], 10)}", text)


def redact_trajectory(trajectory: Trajectory) -> Trajectory:
    return Trajectory.model_validate(_redact_all(trajectory.model_dump()))


def _redact_all(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _redact_all(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_redact_all(item) for item in data]
    return redact(data) if isinstance(data, str) else data
