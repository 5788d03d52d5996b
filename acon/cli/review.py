"""`acon why` and `edit`."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from acon.cli.completion import entry_ids
from acon.cli.options import AsJson, VersionName, open_folder
from acon.errors import AconError
from acon.evidence.pairs import pair_store
from acon.files import read_text, validate, write_text
from acon.playbook import revise
from acon.playbook.deltas import Delta
from acon.playbook.entries import Content, Playbook
from acon.playbook.guideline_file import HEADER, parse_guideline, read_guideline, write_guideline
from acon.playbook.provenance import events
from acon.playbook.versions import Version
from acon.report import comparison, provenance
from acon.report.terminal import note, print_json, say
from acon.workspace.folder import Folder

Many = list[str] | None


def _entry_option(summary: str) -> Any:
    return typer.Option(metavar="ID", help=summary, autocompletion=entry_ids)


def why(
    context: typer.Context,
    name: Annotated[
        str,
        typer.Argument(
            metavar="ENTRY", help="An id from `acon show` or `acon diff`.", autocompletion=entry_ids
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Lists each version that added, changed or removed it, with the reason, the reflector's feedback
    and the pairs.

    Examples:
      acon why guide-04db
      acon why 04db --json
    """
    workspace = open_folder(context)
    versions, current = workspace.versions.all(), workspace.versions.get()
    latest = {entry.id: entry for version in [*versions, current] for entry in version.playbook.entries}
    entry = latest[revise.find_id(name, latest)]
    history = list(events(versions, current.name, entry.id))
    ids = dict.fromkeys([*entry.pairs, *(pair for event in history for pair in event.pairs)])
    stored = {pair.id: pair for pair in pair_store(workspace) if pair.id in ids} if ids else {}
    found = provenance.Provenance(entry, entry in current.playbook.entries, history, {**ids, **stored})
    if as_json:
        print_json(provenance.as_data(found))
    else:
        typer.echo(provenance.as_terminal(found))


def edit(
    context: typer.Context,
    name: VersionName = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Take the entries of this guideline file.")
    ] = None,
    add: Annotated[Many, typer.Option(metavar="TEXT", help="Add a guideline.")] = None,
    section: Annotated[str, typer.Option(metavar="NAME", help="The section for --add.")] = "",
    reword: Annotated[Many, typer.Option("--set", metavar="ID=TEXT", help="Reword a guideline.")] = None,
    remove: Annotated[Many, _entry_option("Remove an entry.")] = None,
    lock: Annotated[Many, _entry_option("Keep `optimize` from changing an entry.")] = None,
    unlock: Annotated[Many, _entry_option("Let `optimize` change an entry.")] = None,
    reason: Annotated[str, typer.Option("--reason", "-m", metavar="TEXT", help="For `acon why`.")] = "",
    promote: Annotated[bool, typer.Option(help="Make an edit of the current version current.")] = True,
    as_json: AsJson = False,
) -> None:
    """With no option that changes an entry, opens the guideline in $VISUAL or $EDITOR. Entries that you
    write or reword are locked. Each option that takes an id or a text may be repeated.

    Examples:
      acon edit
      acon edit --add "Quote each order number." --section Facts -m "Refunds went astray."
      acon edit --lock guide-04db --remove pin-181d
      acon edit --file guideline.md --no-promote
    """
    workspace = open_folder(context)
    if section and not add:
        raise AconError("--section says where --add puts a guideline. Give --add TEXT too.")
    if not any([file, add, reword, remove, lock, unlock]):
        _edit_draft(workspace, workspace.versions.get(name), reason, promote, as_json)
        return
    text = read_text(file) if file else ""
    base = workspace.versions.get(name or _exported_from(workspace, text))
    playbook = revise.from_draft(base.playbook, parse_guideline(text, str(file))) if file else base.playbook
    playbook = revise.from_deltas(playbook, _deltas(playbook, add, section, reword, remove))
    ids = [entry.id for entry in playbook.entries]
    locks = {
        revise.find_id(item, ids): on for on, items in [(True, lock), (False, unlock)] for item in items or ()
    }
    _save(workspace, base, revise.with_locks(playbook, locks), reason, promote, as_json)


def _exported_from(workspace: Folder, text: str) -> str | None:
    """An old export is an edit of its own version. Against the current one it would undo all since."""
    header = HEADER.match(text)
    if header and header[2] in workspace.versions.names():
        is_ours = workspace.versions.get(header[2]).playbook.hash == header[3]
        return header[2] if is_ours and workspace.versions.get().playbook.hash != header[3] else None
    return None


def _deltas(playbook: Playbook, add: Many, section: str, reword: Many, remove: Many) -> list[Delta]:
    entries = {entry.id: entry for entry in playbook.entries}
    deltas = [Delta(op="remove", ids=(revise.find_id(item, entries),), reason="") for item in remove or ()]
    for item in reword or ():
        name, _, text = item.partition("=")
        entry = entries[revise.find_id(name, entries)]
        if entry.kind != "guideline":
            raise AconError(f"{entry.id} is a {entry.kind}, which has no text. Change it with `acon edit`.")
        content = validate(Content, {"text": text.strip(), "marker": entry.marker}, "--set ID=TEXT")
        deltas.append(Delta(op="update", ids=(entry.id,), content=content, reason=""))
    sections = {entry.section.lstrip("# ").casefold(): entry.section for entry in playbook.entries}
    for text in add or ():
        fields = {"text": text.strip(), "section": sections.get(section.casefold(), section)}
        deltas.append(Delta(op="add", content=validate(Content, fields, "--add"), reason=""))
    return deltas


def _edit_draft(workspace: Folder, base: Version, reason: str, promote: bool, as_json: bool) -> None:
    """The draft stays on disk until it is a version, and the next `acon edit` takes it up again."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not sys.stdin.isatty():
        raise AconError("There is no editor: set $EDITOR, or use --file, --add, --set, --remove or --lock.")
    command = shlex.split(editor or ("notepad" if os.name == "nt" else "vi"), posix=os.name != "nt")
    draft = workspace.private / f"edit-{base.name}.md"
    if draft.exists():
        note(f"Continuing the draft in {draft}.")
    else:
        write_text(draft, write_guideline(base.playbook, base.name))
    try:
        if status := subprocess.run([*command, str(draft)], check=False).returncode:
            raise AconError(f"{command[0]} exited with status {status}, so no version was made.")
        edited = revise.from_draft(base.playbook, read_guideline(draft))
        _save(workspace, base, edited, reason, promote, as_json)
    except AconError as error:
        raise AconError(
            f"{error}\nYour text is kept in {draft}. `acon edit {base.name}` opens it again; "
            "delete it to start afresh."
        ) from None
    draft.unlink()


def _save(workspace: Folder, base: Version, new: Playbook, reason: str, promote: bool, as_json: bool) -> None:
    if not new.entries:
        raise AconError("That would leave the playbook with no entries.")
    versions, version = workspace.versions, base
    if deltas := revise.deltas_between(base.playbook, new, reason):
        with workspace.writing():
            version = versions.add(workspace.policy(new), "edit", parent=base.name, deltas=deltas)
            if promote and versions.current_name() == base.name:
                versions.promote(version)
    compared = comparison.Comparison(base, version, versions.current_name())
    if as_json:
        print_json(comparison.as_data(compared))
    elif not deltas:
        say(f"Nothing changed from {base.name}, so no version was made.")
    else:
        typer.echo(comparison.as_terminal(compared))
        if compared.current == version.name:
            say(f"To go back: acon promote {base.name}")
        else:
            say(f"To ship it: acon promote {version.name}")
