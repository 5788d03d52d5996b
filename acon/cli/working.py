"""What the commands that call models set up first."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from acon.errors import AconError
from acon.evidence.levels import Compressors
from acon.models.meter import RESUME, LimitReachedError, Limits
from acon.report.progress import showing_progress
from acon.ship.targets import runs_code
from acon.workspace.folder import Folder
from acon.workspace.models import Models


def limits_of(workspace: Folder, calls: int | None, tokens: int | None, cost: float | None) -> Limits:
    """The command line's limits, or else those of acon.toml."""
    usual = workspace.config.optimize
    return Limits(
        calls=calls or usual.max_calls or math.inf,
        tokens=tokens or usual.max_tokens,
        cost=(usual.max_cost or math.inf) if cost is None else cost,
    )


@contextmanager
def working(workspace: Folder, limits: Limits | None = None) -> Iterator[tuple[Models, Compressors]]:
    config = workspace.config
    prompt_only = not runs_code(config.target)
    with workspace.writing():
        team = Models.of(workspace, limits)
        try:
            with showing_progress(team.meter):
                yield team, Compressors(team.compressor, config.context_budget, config.compress, prompt_only)
        except LimitReachedError as error:
            raise AconError(f"Stopped with no result: {error}. {RESUME}") from None
