"""What several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from acon.api import Workspace
from acon.cli.completion import version_names
from acon.evidence.kinds import EVIDENCE
from acon.playbook.presets import presets
from acon.workspace.folder import Folder

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
VersionName = Annotated[
    str | None,
    typer.Argument(
        metavar="[VERSION]", help="Such as v2. By default, the current one.", autocompletion=version_names
    ),
]
PresetName = Annotated[
    str | None,
    typer.Option(
        "--preset",
        metavar="NAME",
        help=f"A tuned playbook that comes with acon: {' or '.join(presets())}.",
        autocompletion=lambda: list(presets()),
    ),
]
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Outcomes by id, as CSV, JSON or JSON Lines.")
]
ApiBase = Annotated[str | None, typer.Option(metavar="URL", help="The model's endpoint.")]
Evidence = Annotated[
    str | None,
    typer.Option(
        metavar="KIND",
        help=f"{', '.join(EVIDENCE)}. By default, what `collect` was last given, or else the strongest.",
        autocompletion=lambda: list(EVIDENCE),
    ),
]
MaxCalls = Annotated[int | None, typer.Option(min=1, metavar="N", help="Make at most N calls.")]
MaxTokens = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Spend at most N tokens. By default, 5 million.")
]
MaxCost = Annotated[float | None, typer.Option(min=0, metavar="USD", help="Spend at most this.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Estimate the spend, and call no model.")]


def open_folder(context: typer.Context) -> Folder:
    """Open the workspace's files, for a command that only reads or edits them."""
    return Folder.open(context.obj)


def open_workspace(context: typer.Context) -> Workspace:
    """Open the workspace, with progress and remarks on standard error."""
    return Workspace.open(context.obj, verbose=True)
