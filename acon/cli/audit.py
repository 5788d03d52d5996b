"""`acon audit`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from acon.audit.findings import audit_logs
from acon.audit.records import Audit
from acon.cli.options import AsJson, Labels
from acon.errors import AconError
from acon.files import write_text
from acon.logs import labels as label_files
from acon.logs.read import read_logs
from acon.logs.source import NOT_A_LOG
from acon.report.audit import NextStep, audit_page, print_audit
from acon.report.terminal import note, print_json
from acon.workspace.folder import Folder

LABEL_FILES_TRIED = 20
LABEL_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")


def audit(
    context: typer.Context,
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG", help="Files, folders, or - for standard input.")
    ],
    labels: Labels = None,
    context_budget: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="TOKENS", help="Where to put boundaries. By default, one that suits the runs."
        ),
    ] = None,
    html: Annotated[
        Path | None, typer.Option("--html", "-o", metavar="FILE", help="Also write a page.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Needs no model, key or workspace, and sends nothing anywhere.

    Examples:
      acon audit ~/.claude/projects/
      acon audit logs/ --labels results.csv --html audit.html
      acon audit runs.jsonl.gz --context-budget 4000 --json
    """
    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise AconError(f"{html} exists and is not a page. Give --html a name that ends in .html.")
    found = audit_logs(read_logs(logs, labels), context_budget)
    step = _next_step(found, logs, labels, context.obj)
    if as_json:
        print_json({**found.model_dump(), "next": step.commands})
    else:
        print_audit(found, step)
    if html:
        write_text(html, audit_page(found, step))
        note(f"Wrote {html}.")


def _next_step(found: Audit, logs: list[Path], labels: Path | None, folder: Path) -> NextStep:
    def command(name: str, labels: Path | None) -> str:
        return shlex.join(["acon", name, *map(str, logs), *(["--labels", str(labels)] if labels else [])])

    if not labels and (likely := _likely_labels(found)):
        return NextStep("read the outcomes that lie beside these logs.", [command("audit", likely)])
    if not found.boundaries and not found.compactions:
        again = f"{command('audit', labels)} --context-budget TOKENS"
        return NextStep("try longer runs, or a budget between their first request and their peak.", [again])
    init = f"acon init --model MODEL --context-budget {found.context_budget}"
    init += f" --preset {found.preset}" if found.preset else ""
    commands = [command("collect", labels), "acon optimize"]
    reason = "tune a guideline that keeps what these runs need."
    return NextStep(reason, commands if Folder.find(folder) else [init, *commands])


def _likely_labels(found: Audit) -> Path | None:
    """A skipped file that gives an outcome for one of the largest runs."""
    paths = [Path(entry.path) for entry in found.skipped if entry.reason == NOT_A_LOG and found.unlabelled]
    tasks = {curve.task for curve in found.curves}
    for path in [path for path in paths if path.suffix.lower() in LABEL_SUFFIXES][:LABEL_FILES_TRIED]:
        with suppress(AconError):
            if tasks.intersection(label_files.Labels(path).unmatched):
                return path
    return None
