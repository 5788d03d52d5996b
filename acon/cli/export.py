"""`acon export`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import VersionName, open_workspace
from acon.errors import AconError
from acon.files import write_text
from acon.playbook.render import observation_guideline
from acon.playbook.versions import Version, Versions
from acon.report.terminal import note, plain
from acon.report.versions import counted, describe_measurement
from acon.ship.delivery import check_replaceable, write_export
from acon.ship.targets import Target, find_target, targets
from acon.ship.writers import check_fits, export_text
from acon.workspace.folder import Folder

DATASET = "dataset"
CHOICES = [*targets(), DATASET]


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
) -> None:
    """Says where the file goes, and what would make the target ignore it. -o replaces an earlier export,
    and never a file that you wrote or changed.

    Examples:
      acon export -o guideline.md
      acon export v3 --to langchain -o summary_prompt.txt
      acon export --to codex
      acon export --to dataset -o summaries.jsonl
    """
    workspace = open_workspace(context)
    version = workspace.versions.get(name)
    if to == DATASET:
        _export_dataset(workspace, version, output)
        return
    target = find_target(to, also=[DATASET])
    check_fits(version, target)
    text = export_text(version, target)
    if output:
        write_export(output, text, target, workspace.versions)
    else:
        _print(text)
    done = f"Wrote {output}:" if output else "This is"
    note(f"{done} {version.name} (hash {version.playbook.hash}) for the target {target.name}.")
    for line in [target.where.replace("PATH", str(output or "FILE")), *target.limits]:
        note(f"  {line}")
    for line in _standing(version, target, workspace.versions):
        note(line)


def _print(text: str) -> None:
    """A file or a pipe gets the exact text, in UTF-8 whatever the locale."""
    shown = plain(text) if sys.stdout.isatty() else text
    sys.stdout.buffer.write(shown.encode(errors="backslashreplace"))
    sys.stdout.flush()


def _standing(version: Version, target: Target, versions: Versions) -> Iterator[str]:
    if target.takes != "playbook":
        if count := sum(entry.kind != "guideline" for entry in version.playbook.entries):
            yield f"This target runs no code: it reads the pins and projections ({count}) as sentences."
        if observation_guideline(version.playbook):
            yield "The Observations section is left out: this target does not shorten single tool results."
    if measurement := target.measurement_of(version):
        yield f"Against {version.parent}, {version.name} was {describe_measurement(measurement)}"
    elif version.measurement:
        advice = f' Set target = "{target.name}" in acon.toml, and `acon optimize` measures this one.'
        yield (
            f"No score is quoted: {version.name} was measured in another form."
            + (advice if target.takes != "addendum" else "")
        )
    current, newest = versions.current_name(), versions.names()[-1]
    if version.name != current:
        yield f"{version.name} is not the current version; {current} is."
    elif newest != current:
        yield f"{newest} is newer, but is not current. `acon diff` shows it."


def _export_dataset(workspace: Folder, version: Version, output: Path | None) -> None:
    from acon.ship.dataset import build_dataset

    dataset = build_dataset(workspace, version.playbook)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in dataset.left_out.items())
    if not dataset.lines:
        raise AconError(
            f"No run of a training task holds a summary{f' (left out: {left_out})' if left_out else ''}. "
            "Collect logs that record their compactions, or run your agent with `acon collect --tasks`."
        )
    text = "\n".join(dataset.lines) + "\n"
    if output:
        lines = set(dataset.lines)
        check_replaceable(output, lambda old: lines.issuperset(old.splitlines()), "Choose another path.")
        write_text(output.resolve(), text)
    else:
        _print(text)
    note(f"{counted(len(dataset.lines), 'example')} from training tasks{f' in {output}' if output else ''}.")
    if left_out:
        note(f"Compactions left out: {left_out}.")
