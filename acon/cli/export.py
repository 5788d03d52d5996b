"""`acon export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import VersionName, open_workspace
from acon.errors import AconError
from acon.files import read_text, write_text
from acon.playbook.guideline_file import HEADER, write_guideline
from acon.report.terminal import note


def export(
    context: typer.Context,
    name: VersionName = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="PATH")] = None,
) -> None:
    """Prints the guideline file, or writes it with -o.

    Examples:
      acon export -o guideline.md
    """
    version = open_workspace(context).versions.get(name)
    text = write_guideline(version.playbook, version.name)
    if output is None:
        sys.stdout.write(text)
        return
    if output.exists() and not HEADER.match(read_text(output)):
        raise AconError(f"{output} exists and is not an export. Choose another path.")
    write_text(output, text)
    note(f"Wrote {version.name} to {output}.")
