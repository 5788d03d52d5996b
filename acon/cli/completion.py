"""Versions and entry ids for the shell to complete. Outside a sound workspace there are none."""

from contextlib import suppress
from pathlib import Path

import typer

from acon.errors import AconError
from acon.playbook.versions import Versions
from acon.workspace.folder import Folder


def version_names(context: typer.Context) -> list[str]:
    with suppress(AconError):
        return _versions(context).names()
    return []


def entry_ids(context: typer.Context) -> list[str]:
    with suppress(AconError):
        return [entry.id for entry in _versions(context).get().playbook.entries]
    return []


def _versions(context: typer.Context) -> Versions:
    # While completing, options are parsed but no callback runs, so `context.obj` is not set.
    return Folder.open(Path(context.find_root().params.get("directory") or ".")).versions
