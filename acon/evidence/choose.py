"""Choosing the evaluator that a command uses."""

from pathlib import Path
from pkgutil import resolve_name

from acon.errors import AconError
from acon.evidence.evaluator import Evaluator
from acon.evidence.kinds import EVIDENCE, check_evidence
from acon.files import FORMAT, Record, read_record, write_record
from acon.workspace.folder import Folder
from acon.workspace.session import Session


class Choice(Record):
    """The evidence that the last `collect` was told to use, which `optimize` and `eval` then use too."""

    format: int = FORMAT
    evidence: str | None = None


def remember_choice(folder: Folder, evidence: str | None) -> None:
    if evidence != remembered_choice(folder):
        write_record(_path(folder), Choice(evidence=evidence))


def remembered_choice(folder: Folder) -> str | None:
    return read_record(Choice, path).evidence if (path := _path(folder)).exists() else None


def choose_evaluator(session: Session, evidence: str | None, without: str = "") -> Evaluator:
    """Open the named evaluator, or else the strongest that has tasks and passes its own check.

    If none has tasks, the result is the weakest, with no samples.
    """
    if evidence:
        check_evidence(evidence)
        evaluator = _open(session, evidence)
        if evaluator.samples and (problem := evaluator.check()):
            raise AconError(f"{problem} Or choose other evidence with --evidence.")
        return evaluator
    for name in reversed([name for name in EVIDENCE if name != without]):
        evaluator = _open(session, name)
        if evaluator.samples:
            if not (problem := evaluator.check()):
                break
            session.notify(f"{problem} Using retention evidence instead of {name}.")
    return evaluator


def require_samples(evaluator: Evaluator, purpose: str) -> None:
    """Say what to collect if the evaluator has nothing to score."""
    if not evaluator.samples:
        raise AconError(f"There is nothing to {purpose}. It needs {EVIDENCE[evaluator.evidence].needs}.")


def _open(session: Session, name: str) -> Evaluator:
    evaluator: Evaluator = resolve_name(EVIDENCE[name].evaluator)(session)
    return evaluator


def _path(folder: Folder) -> Path:
    return folder.data / "evidence.json"
