"""`acon log`, `show`, `diff` and `promote`."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from acon.cli.completion import version_names
from acon.cli.options import AsJson, VersionName, open_folder
from acon.errors import AconError
from acon.evidence.kinds import describe_measurement, describe_scores
from acon.playbook.versions import Listing, Version, Versions
from acon.report import comparison
from acon.report.terminal import note, print_json, print_table, say, styled
from acon.report.versions import entry_lines
from acon.wording import counted
from acon.workspace.folder import Folder


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"


def log(context: typer.Context, as_json: AsJson = False) -> None:
    """The newest comes last, and * marks the current one. Scores are against the version's parent.

    Examples:
      acon log
      acon log --json
    """
    folder = open_folder(context)
    current = folder.versions.current_name()
    listed = [folder.versions.listing(name) for name in folder.versions.names()]
    # One warning for each way of measuring is enough, so it names the latest version that was measured so.
    for item in {(m.model, m.context_budget): v for v in listed if (m := v.measurement)}.values():
        _warn(folder, item)
    if as_json:
        shown = set(Listing.model_fields) - {"format"}
        return print_json([{**v.model_dump(include=shown), "current": v.name == current} for v in listed])
    header = ["", "version", "parent", "created", "origin", "verdict", "evidence", "held-out tasks"]
    return print_table(header, (_row(item, current) for item in listed))


def _warn(folder: Folder, item: Listing) -> None:
    for warning in folder.measured_otherwise(item.name, item.measurement):
        note(warning)


def _row(item: Listing, current: str) -> list[str]:
    row = ["*" if item.name == current else "", item.name, item.parent or "-", item.created, item.origin]
    if (measured := item.measurement) is None:
        return [*row, "untested", "-", "-"]
    scores = f"{describe_scores(measured)} on {measured.heldout.tasks}"
    return [*row, measured.verdict, measured.evidence, scores]


def show(context: typer.Context, name: VersionName = None, as_json: AsJson = False) -> None:
    """Each entry comes with the id that `acon why` and `acon edit` take.

    Examples:
      acon show
      acon show v2 --json
    """
    versions = open_folder(context).versions
    version, current = versions.get(name), versions.current_name()
    if as_json:
        print_json(
            {**version.model_dump(), "current": version.name == current, "hash": version.playbook.hash}
        )
        return
    standing = "current" if version.name == current else f"not current; {current} is"
    entries = counted(len(version.playbook.entries), "entry", "entries")
    made = f"made by {version.origin}{f' from {version.parent}' if version.parent else ''}, {version.created}"
    typer.echo(styled(f"{version.name} ({standing}): {entries}, {made}", bold=True))
    if version.measurement:
        say(describe_measurement(version.measurement))
    typer.echo("\n".join(entry_lines(version.playbook)))


def diff(
    context: typer.Context,
    first: Annotated[
        str | None,
        typer.Argument(metavar="[A]", help="The version to start from.", autocompletion=version_names),
    ] = None,
    second: Annotated[
        str | None, typer.Argument(metavar="[B]", help="The version to end at.", autocompletion=version_names)
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="Markdown fits a pull request.")] = Format.terminal,
    as_json: AsJson = False,
) -> None:
    """With no version, compares the newest with its parent. With one, compares it with the current
    version, the older of the two first. Removed words read [-so-] and added ones {+so+}.

    Examples:
      acon diff
      acon diff v1 v4
      acon diff --format markdown > pull-request.md
    """
    folder = open_folder(context)
    versions = folder.versions
    before, after = _ends(versions, first, second)
    _warn(folder, after)
    compared = comparison.Comparison(before, after, versions.current_name())
    if as_json:
        print_json(comparison.as_data(compared))
    elif before == after and not second:
        say(f"{after.name} has no parent to compare with. `acon optimize` and `acon edit` make versions.")
    else:
        typer.echo((comparison.as_markdown if form == Format.markdown else comparison.as_terminal)(compared))


def _ends(versions: Versions, first: str | None, second: str | None) -> tuple[Version, Version]:
    if second:
        return versions.get(first), versions.get(second)
    named = versions.get(first or next(reversed(versions.names()), None))
    if first and named != (current := versions.get()):
        return (named, current) if int(named.name[1:]) < int(current.name[1:]) else (current, named)
    return versions.get(named.parent or named.name), named


def promote(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="VERSION", help="Such as v2.", autocompletion=version_names)],
    as_json: AsJson = False,
) -> None:
    """The current version is the one that `export` and `serve` ship and that `optimize` starts from.
    No version is deleted, so a promotion can always be undone.

    Examples:
      acon promote v3
      acon promote v1
    """
    workspace = open_folder(context)
    with workspace.writing():
        version, previous = workspace.versions.get(name), None
        # Promoting is also how a missing or damaged pointer is put right.
        with suppress(AconError):
            previous = workspace.versions.current_name()
        workspace.versions.promote(version)
    if as_json:
        print_json({"current": version.name, "previous": previous})
    elif previous == version.name:
        say(f"{version.name} is already current.")
    else:
        say(f"{version.name} is now current." + (f" To go back: acon promote {previous}" if previous else ""))
    if version.measurement and version.measurement.verdict == "unproven":
        note(f"{version.name} is unproven: its held-out test did not show it to be better than its parent.")
