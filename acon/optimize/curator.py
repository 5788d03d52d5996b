"""The curator: from feedback to small deltas."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import dspy
from pydantic import BaseModel, ConfigDict, ValidationError

from acon.models.model import Model
from acon.optimize.offers import Offer
from acon.optimize.programs import Program, numbered
from acon.playbook.deltas import Delta
from acon.playbook.entries import Content, Entry, Playbook
from acon.playbook.versions import Feedback

MAX_EDITS = 6
NEW_SECTION = "Lessons"
PATH_PIN = re.compile(r"Copy exactly `\$[.\[]")


class Edit(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    feedback: list[int] = []
    op: Literal["add", "update", "merge", "remove"]
    ids: list[str] = []
    section: str = ""
    text: str = ""
    reason: str = ""
    tool: str = ""
    pin: list[str] = []
    keep_only: list[str] = []


class Curate(dspy.Signature):  # type: ignore[misc]
    """You keep the playbook that a summarizer follows when it compresses an agent's history.
    First accept, by number, each offer that keeps something later steps use. Code applies these exactly.
    Then make at most six small edits that act on the numbered feedback:
    - add a guideline; update one entry; merge entries that overlap or contradict each other; or remove
      one that does harm or earns nothing. Name existing entries by id. Locked entries cannot change.
    - A guideline is one imperative sentence on what a summary keeps or drops. Name kinds of information,
      tools and fields, never a value from a task. Section "Observations" is for single tool results.
    - Instead of text, an edit may give a tool with JSONPaths: `pin` carries those values verbatim, and
      `keep_only` drops all other fields of its results.
    Summaries are short, so do not repeat what an entry or an accepted offer covers, or a rejected edit."""

    playbook: str = dspy.InputField()
    rejected: str = dspy.InputField(desc="edits that were tried and did not help")
    feedback: str = dspy.InputField()
    offers: str = dspy.InputField(desc="pins and projections found in the data")
    accept: list[int] = dspy.OutputField()
    edits: list[Edit] = dspy.OutputField()


def curate(
    playbook: Playbook,
    feedback: Sequence[Feedback],
    offers: Sequence[Offer],
    rejected: Sequence[Delta],
    model: Model,
    sample: str,
) -> list[Delta]:
    answer = Program(Curate, model)(
        sample,
        playbook=listing(playbook),
        rejected="\n".join(map(_in_words, rejected)) or "None.",
        feedback=numbered([item.lesson for item in feedback]),
        offers=numbered([f"{offer.content.sentence} {offer.reason}" for offer in offers]),
    )
    accepted = [offer.delta for number, offer in enumerate(offers, 1) if number in answer.accept]
    edits = [edit for edit in answer.edits if not _copies_offer(edit.text, offers)]
    return [*accepted, *_deltas(edits[:MAX_EDITS], feedback)]


def _copies_offer(text: str, offers: Sequence[Offer]) -> bool:
    """A weak model copies offers out as guidelines, often garbled. They tell the summarizer nothing new."""
    return any(offer.content.sentence in text for offer in offers) or bool(offers and PATH_PIN.match(text))


def listing(playbook: Playbook) -> str:
    return "\n".join(f"[{entry.id}] {entry.sentence} ({_about(entry)})" for entry in playbook.entries)


def _about(entry: Entry) -> str:
    counts = f"helped {entry.helpful}, harmed {entry.harmful}" if entry.helpful or entry.harmful else ""
    return "; ".join(filter(None, [entry.section or entry.kind, counts, "locked" * entry.locked]))


def _in_words(delta: Delta) -> str:
    return " ".join([delta.op, *delta.ids, delta.content.sentence if delta.content else ""]).strip()


def _deltas(edits: Sequence[Edit], feedback: Sequence[Feedback]) -> Iterator[Delta]:
    for edit in edits:
        behind = [item for number, item in enumerate(feedback, 1) if number in edit.feedback]
        try:
            content = None if edit.op == "remove" else Content(**_content(edit))
        except ValidationError:
            continue
        yield Delta(
            op=edit.op,
            ids=() if edit.op == "add" else tuple(edit.ids),
            content=content,
            reason=edit.reason or " ".join(item.lost for item in behind),
            pairs=tuple(pair for item in behind for pair in item.pairs),
        )


def _content(edit: Edit) -> dict[str, Any]:
    if edit.pin or edit.keep_only:
        return {
            "kind": "pin" if edit.pin else "projection",
            "tool": edit.tool,
            "paths": edit.pin or edit.keep_only,
        }
    return {"section": " ".join(edit.section.split()) or NEW_SECTION, "text": " ".join(edit.text.split())}
