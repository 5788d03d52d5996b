"""`acon report`."""

from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import AsJson, VersionName, open_folder
from acon.errors import AconError
from acon.files import write_text
from acon.report.page import Results, report_page
from acon.report.terminal import note, print_json, say

OURS = b"<title>acon report</title>"
HEAD_BYTES = 2000


def report(
    context: typer.Context,
    name: VersionName = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="PATH", help="By default, report.html in the workspace."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """The page needs no network. Its charts come from the last `acon eval`, and no model is called.

    Examples:
      acon eval && acon report
      acon report v3 -o review/v3.html
    """
    workspace = open_folder(context)
    path = output or workspace.root / "report.html"
    if path.exists() and not _is_report(path):
        raise AconError(f"{path} exists and is not an acon report. Name another file with -o.")
    results = Results.of(workspace, name)
    write_text(path, report_page(results, workspace))
    if as_json:
        print_json({"path": str(path), **results.as_data()})
    else:
        say(f"Wrote {path}.")
    if not results.evaluation:
        note("For scores beside full context and a plain prompt, run `acon eval` and then this again.")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return OURS in head or not head
