"""The facts that a workspace has stored, and the file of held-out cases that CI reads in place of logs."""

import json
from pathlib import Path

from acon.errors import AconError
from acon.evidence.facts.cases import FactCase, tuning_spans
from acon.evidence.facts.records import Findings
from acon.evidence.needs import NeedFinder
from acon.evidence.split import read_split
from acon.files import FORMAT, Record, stored
from acon.workspace.folder import Folder
from acon.workspace.store import Store


class StoredFacts(Record):
    """The facts of one boundary, which are found once."""

    format: int = FORMAT
    id: str
    task: str
    trajectory: str
    at: int
    findings: Findings


def facts_store(folder: Folder) -> Store[StoredFacts]:
    return Store(folder.data / "facts.jsonl", StoredFacts)


def heldout_cases(folder: Folder) -> list[str]:
    """Write each held-out boundary that has facts as a line of JSON, with only its own part of the log."""
    split, lines = read_split(folder), []
    known = {one.id: one for one in facts_store(folder) if one.findings.facts and split.is_heldout(one.task)}
    runs = {one.trajectory for one in known.values()}
    for run in (run for run in folder.trajectories if run.id in runs):
        finder = NeedFinder(run.messages, run.tools)
        spans = (span for span in tuning_spans(run, folder.config) if span.id in known)
        lines += [json.dumps(stored(span.as_case(known[span.id].findings, finder))) for span in spans]
    return lines


def read_cases(path: Path) -> list[FactCase]:
    """Read a file that `heldout_cases` wrote."""
    if not (cases := list(Store(path, FactCase))):
        raise AconError(f"{path} holds no cases. `acon export --to cases -o FILE` writes them.")
    return cases
