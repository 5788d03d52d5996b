"""`acon export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import PresetName, VersionName, open_workspace
from acon.errors import AconError
from acon.report.terminal import note, plain
from acon.ship.export import DATA_TARGETS, export_preset
from acon.ship.targets import targets

CHOICES = [*targets(), *DATA_TARGETS]


def export(
    context: typer.Context,
    name: VersionName = None,
    to: Annotated[
        str,
        typer.Option(metavar="TARGET", help=f"One of {', '.join(CHOICES)}.", autocompletion=lambda: CHOICES),
    ] = "guideline",
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="PATH", help="Write here instead of printing.")
    ] = None,
    preset: PresetName = None,
) -> None:
    """Says where the file goes, and what would make the target ignore it. -o replaces an earlier export,
    and never a file that you wrote or changed. --preset needs no workspace, logs or key.

    Examples:
      acon export -o guideline.md
      acon export v3 --to langchain -o summary_prompt.txt
      acon export --preset coding --to claude-code -o compact.json
      acon export --to dataset -o summaries.jsonl
      acon export --to cases -o cases.jsonl
    """
    if preset and name:
        raise AconError("Give either a version or --preset.")
    if preset:
        text, remarks = export_preset(preset, to, output)
        note("\n".join(remarks))
    else:
        text = open_workspace(context).export(name, to=to, output=output)
    if not output:
        # A file or a pipe gets the exact text, in UTF-8 whatever the locale.
        shown = plain(text) if sys.stdout.isatty() else text
        sys.stdout.buffer.write(shown.encode(errors="backslashreplace"))
        sys.stdout.flush()
