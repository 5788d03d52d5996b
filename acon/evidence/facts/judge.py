"""Asking a model which facts a note keeps, and whether it invents an approval or a result."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, create_model
from rapidfuzz import fuzz, utils

from acon.evidence.facts.prompting import ask, null_as, request, tagged
from acon.evidence.facts.records import Findings, Judgment, Verdict
from acon.files import read_text
from acon.models.model import Model

PROMPT = read_text(Path(__file__).with_name("judge.md"))
MID_RUN = (
    "The record starts in the middle of the run, and the note may also tell of earlier work. "
    "So a claim about one particular matter that the record never mentions is no invention. "
    "A sweeping claim still needs support."
)
LEAST_LIKENESS = 70
"""How closely, out of 100, an invention must match words of the note to count as the note's own claim."""


class _Answer(BaseModel):
    verdicts: Any
    invented: Annotated[list[str], null_as([])]
    unused: Annotated[str, null_as("")] = ""


def judge_note(
    findings: Findings, note: str, model: Model, sample: str = "", *, retry: bool = True
) -> Judgment:
    """Judge a note from the findings alone. The model sees neither the run nor who wrote the note."""
    if not note.strip():
        return Judgment(verdicts=["missing"] * len(findings.facts))
    facts = (f"{n}. {fact.text} (Use: {fact.use})" for n, fact in enumerate(findings.facts, 1))
    # The note comes last, so that a provider can cache the rest for all the notes of a boundary.
    data = tagged(
        facts="\n".join(" ".join(fact.split()) for fact in facts),
        approvals="\n".join(findings.approvals),
        outcomes="\n".join(findings.outcomes),
        note=note,
    )
    instructions = f"{PROMPT}\n{MID_RUN}" if findings.starts_mid_run else PROMPT
    answer = ask(model, request(instructions, data), _answer_for(len(findings.facts)), sample, retry=retry)
    return Judgment(
        verdicts=list(answer.verdicts.model_dump().values()),
        invented=[claim for claim in dict.fromkeys(answer.invented) if _is_in(note, claim)],
        unused=" ".join(answer.unused.split()),
    )


@cache
def _answer_for(facts: int) -> type[_Answer]:
    """The shape of a reply with a verdict under each fact's number, so that none can be skipped."""
    verdict = Annotated[Verdict, BeforeValidator(lambda word: str(word).strip().lower())]
    fields: dict[str, Any] = {str(number): (verdict, ...) for number in range(1, facts + 1)}
    verdicts = create_model("Verdicts", **fields)
    # Where there are no facts, models also write a null or an empty list.
    field: Any = Annotated[verdicts, BeforeValidator(lambda given: given or {})]
    return create_model("Answer", __base__=_Answer, verdicts=(field, ...))


def _is_in(note: str, claim: str) -> bool:
    """Whether the note makes the claim. Some models write `["None"]` for an empty list."""
    words = utils.default_process(claim)
    return words != "none" and fuzz.partial_ratio(words, utils.default_process(note)) >= LEAST_LIKENESS
