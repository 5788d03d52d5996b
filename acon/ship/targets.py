"""The agents that a version can be exported to."""

from acon.errors import AconError
from acon.files import suggest

PROMPT_ONLY = ["text", "json", "claude-code", "codex", "anthropic", "langchain", "google-adk", "inspect"]
NAMES = ["guideline", *PROMPT_ONLY, "opencode", "openclaw"]


def runs_code(target: str) -> bool:
    """Whether the target applies pins and projections, or only reads them as sentences."""
    if target not in NAMES:
        raise AconError(f"There is no target {target!r}. {suggest(target, NAMES)}")
    return target == "guideline"
