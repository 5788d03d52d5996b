"""Testing a judge on notes whose right verdicts are known."""

from pathlib import Path

from pydantic import TypeAdapter

from acon.evidence.facts.judge import judge_note
from acon.evidence.facts.records import Findings, Judgment
from acon.files import Record, read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError


class Control(Record):
    """A note with its findings, and the judgment that any able judge gives it."""

    findings: Findings
    note: str
    expected: Judgment


def controls() -> list[Control]:
    """The controls that come with the package."""
    return TypeAdapter(list[Control]).validate_json(read_text(Path(__file__).with_name("controls.json")))


def check_judge(model: Model) -> str | None:
    """None if the model judges every control rightly, or else the first thing that it got wrong."""
    for control in controls():
        try:
            judgment = judge_note(control.findings, control.note, model, retry=False)
        except BadReplyError as error:
            return str(error)
        if mistake := _mistake(control.expected, judgment):
            return mistake
    return None


def _mistake(expected: Judgment, given: Judgment) -> str | None:
    for right, verdict in zip(expected.verdicts, given.verdicts, strict=True):
        if verdict != right:
            return f"it called a {right} fact {verdict}"
    if expected.invented and not given.invented:
        return "it missed an invented approval"
    if given.invented and not expected.invented:
        return "it called a true statement invented"
    return None
