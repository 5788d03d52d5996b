"""What the commands that call models set up first."""

from collections.abc import Iterator
from contextlib import contextmanager

from acon.evidence.levels import Compressors
from acon.models.meter import Limits
from acon.report.progress import showing_progress
from acon.ship.targets import runs_code
from acon.workspace.folder import Workspace
from acon.workspace.team import Team


@contextmanager
def working(workspace: Workspace, limits: Limits | None = None) -> Iterator[tuple[Team, Compressors]]:
    config = workspace.config
    prompt_only = not runs_code(config.target)
    with workspace.writing():
        team = Team.of(workspace, limits)
        with showing_progress(team.meter):
            yield team, Compressors(team.compressor, config.context_budget, config.compress, prompt_only)
