"""Putting an export on disk, where it may replace only what acon could write again."""

import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from acon.errors import AconError
from acon.files import write_text
from acon.playbook.presets import presets
from acon.playbook.versions import Versions
from acon.ship.targets import Target
from acon.ship.writers import PLUGINS, UNSTAMPED, export_text

SETTINGS = re.compile(
    r'\bformat(?:=|": )\d+| strategy=\S+ context_budget=\d+|^  "(?:strategy|context_budget)": .*\n',
    re.MULTILINE,
)
"""The parts of a stamp that change with acon's release or with acon.toml, and not with the version."""
NAMED_VERSION = re.compile(r'\bversion(?:=|": ")(v\d+)')


def write_export(path: Path, text: str, target: Target, versions: Versions | None) -> None:
    """Write an export and the files beside it, unless that would lose text."""
    remedy = "Choose another path, or print the export and copy in what you need."
    if target.takes == "playbook":
        remedy = f"Choose another path, or delete it after `acon edit --file {path}` has made it a version."
    files = {path.with_name(name): (PLUGINS / name).read_text(encoding="utf-8") for name in target.beside}
    for beside, fixed in files.items():
        check_replaceable(beside, fixed.__eq__, remedy)
    check_replaceable(path, lambda old: old == text or _is_export(old, target, versions), remedy)
    for place, content in {**files, path: text}.items():
        write_text(place.resolve(), content)


def check_replaceable(path: Path, loses_nothing: Callable[[str], bool], remedy: str) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise AconError(f"{path} is not a file. Give -o the path of a file, or leave it out to print.")
    old = path.read_text(encoding="utf-8-sig", errors="replace")
    if old and not loses_nothing(old):
        raise AconError(f"{path} holds text that this export would lose, so it is left as it is. {remedy}")


def _is_export(text: str, target: Target, versions: Versions | None) -> bool:
    """Whether a preset or one of the versions exports to this, apart from its settings."""
    names = versions.names() if versions else []
    if target.writer not in UNSTAMPED:
        names = [name for name in NAMED_VERSION.findall(text) if name in names]
    stored = map(versions.get, reversed(names)) if versions else ()
    exports = (export_text(one, target) for one in chain(stored, (p.version for p in presets().values())))
    return SETTINGS.sub("", text) in (SETTINGS.sub("", export) for export in exports)
