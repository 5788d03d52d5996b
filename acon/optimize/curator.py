"""The curator: from feedback to small deltas."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import dspy
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from acon.evidence.excerpts import excerpt
from acon.evidence.pairs import Pair
from acon.optimize.programs import numbered, predictor, run_module
from acon.optimize.suggestions import Suggestion, suggest_pins, suggest_projections
from acon.optimize.training import Candidate, Training, distinct
from acon.optimize.validate import Seen, playbook_tokens
from acon.playbook.deltas import Delta
from acon.playbook.entries import Content, Entry
from acon.playbook.versions import Feedback

MAX_EDITS = 6
NEW_SECTION = "Lessons"
TOOLS_SHOWN = 20
REQUEST_CHARS = 200
REASON_CHARS = 300
APPROACHES = (
    "Act on every lesson, with as few entries as that takes.",
    "Act only on the costliest losses, and make room for them by saying what to leave out.",
)
"""Candidates take these in turn, so that they differ even where the model does not vary."""


class Edit(BaseModel):
    """One change, as the curator writes it."""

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

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Models write null for the fields that they do not use."""
        return (
            {key: value for key, value in data.items() if value is not None}
            if isinstance(data, dict)
            else data
        )


class Curate(dspy.Signature):  # type: ignore[misc]
    """You keep the playbook that a summarizer follows when it replaces an agent's earlier steps with a note
    of limited size. It knows nothing of the later steps, and the task stays beside its note.
    First accept, by number, each suggestion that keeps something later steps use. Code applies these exactly.
    Then make at most six edits that act on the numbered feedback, each with a short reason:
    - add a guideline; update one entry; merge entries that overlap or contradict each other; or remove
      any entry, a pin too, that does harm or only takes up room. Name existing entries by id. Locked
      entries cannot change.
    - A guideline is one or two imperative sentences, under 60 words, on what a note keeps or drops and in
      how much detail. Name kinds of information, tools and fields, never a value from a task. Section
      "Observations" is for single tool results.
    - Instead of text, an edit may give a tool with JSONPaths: `pin` carries those values verbatim, and
      `keep_only` drops all other fields of its results.
    Each edit is measured by itself and dropped if it does nothing. So do not repeat what an entry or an
    accepted suggestion covers, or a rejected edit."""

    agent: str = dspy.InputField(desc="the kind of agent, and where the playbook will run")
    playbook: list[str] = dspy.InputField()
    rejected: list[str] = dspy.InputField(desc="edits that were tried and did not help")
    feedback: str = dspy.InputField()
    suggestions: str = dspy.InputField(desc="pins and projections found in the data")
    approach: str = dspy.InputField()
    accept: list[int] | None = dspy.OutputField()
    edits: list[Edit] | None = dspy.OutputField()


class Curator(dspy.Module):  # type: ignore[misc]
    """Reads a playbook and feedback, and gives `accept` and `edits`."""

    def __init__(self) -> None:
        super().__init__()
        self.curate = predictor(Curate, "curate.json")

    def forward(
        self,
        agent: str,
        playbook: list[str],
        rejected: list[str],
        feedback: str,
        suggestions: str,
        approach: str,
    ) -> dspy.Prediction:
        return self.curate(
            agent=agent,
            playbook=playbook,
            rejected=rejected,
            feedback=feedback,
            suggestions=suggestions,
            approach=approach,
        )


CURATOR = Curator()


def curate(
    training: Training,
    base: Candidate,
    feedback: Sequence[Feedback],
    pairs: Sequence[Pair],
    rejected: Sequence[Delta],
    round_number: int,
) -> list[Candidate]:
    """Ask for several sets of deltas, and apply each to `base`. With no pairs, the aim is to shorten."""
    if not feedback:
        return []
    playbook = base.policy.playbook
    if not pairs:
        suggestions = suggest_projections(playbook, training.cases)
    else:
        suggestions = suggest_pins(playbook, training.cases, pairs) if any(p.lost for p in pairs) else []
    inputs = {
        "agent": _about_agent(training, base, pairs),
        "playbook": [f"[{entry.id}] {entry.sentence} ({_about_entry(entry)})" for entry in playbook.entries],
        "rejected": list(dict.fromkeys(map(_in_words, rejected))),
        "feedback": numbered([f"{item.lost}\nLesson: {item.lesson}" for item in feedback]),
        "suggestions": numbered([f"{one.content.sentence} {one.reason}" for one in suggestions]),
    }

    def ask(number: int) -> Any:
        module, model = training.curator or CURATOR, training.session.models.curator
        sample = f"{training.attempt}/{round_number}/{number}"
        return run_module(module, model, sample, approach=APPROACHES[number % len(APPROACHES)], **inputs)

    answers = training.ask("curator", ask, range(training.settings.candidates))
    proposals = [_deltas(training, answer, feedback, suggestions) for answer in answers]
    # The part that code applies needs no new summary, and may help even if the guidelines beside it harm.
    by_code = [[d for d in deltas if d.content and d.content.kind != "guideline"] for deltas in proposals]
    seen = Seen(pairs=(*base.pairs, *pairs))
    candidates = distinct(
        (training.extend(base, deltas, feedback, seen) for deltas in [*proposals, *by_code]), base
    )
    if answers and not candidates:
        training.report("The curator proposed no edit that could be applied.")
    return candidates


def _deltas(
    training: Training, answer: Any, feedback: Sequence[Feedback], suggestions: Sequence[Suggestion]
) -> list[Delta]:
    deltas = [one.delta for number, one in enumerate(suggestions, 1) if number in (answer.accept or ())]
    edits = [edit for edit in answer.edits or () if not _copies_suggestion(edit.text, suggestions)]
    if len(edits) > MAX_EDITS:
        training.report(f"The curator made {len(edits)} edits, and only the first {MAX_EDITS} were tried.")
    for edit in edits[:MAX_EDITS]:
        behind = [item for number, item in enumerate(feedback, 1) if number in edit.feedback]
        try:
            content = None if edit.op == "remove" else Content(**_content(edit))
        except ValidationError as error:
            training.report(
                f"A delta was refused ({edit.op}: {error.errors()[0]['msg'].removeprefix('Value error, ')})."
            )
            continue
        reason = edit.reason or excerpt(" ".join(item.lost for item in behind), REASON_CHARS)
        ids, cited = () if edit.op == "add" else tuple(edit.ids), (p for item in behind for p in item.pairs)
        deltas.append(Delta(op=edit.op, ids=ids, content=content, reason=reason, pairs=tuple(cited)))
    return deltas


def _copies_suggestion(text: str, suggestions: Sequence[Suggestion]) -> bool:
    """Whether a guideline only spells out a suggested path or pin, which tells the summarizer nothing new."""
    paths = re.findall(r"`(\$[^`]*)`", text)
    return any(one.content.sentence in text or set(paths) & set(one.content.paths) for one in suggestions)


def _content(edit: Edit) -> dict[str, Any]:
    if edit.pin or edit.keep_only:
        kind = "pin" if edit.pin else "projection"
        return {"kind": kind, "tool": edit.tool or "*", "paths": edit.pin or edit.keep_only}
    return {"section": " ".join(edit.section.split()) or NEW_SECTION, "text": " ".join(edit.text.split())}


def _about_agent(training: Training, base: Candidate, pairs: Sequence[Pair]) -> str:
    requests = list(dict.fromkeys(" ".join(pair.goal.split())[:REQUEST_CHARS] for pair in pairs))[:2]
    code = (
        "runs no code, so pins are only read as sentences" if training.session.prompt_only else "applies pins"
    )
    room = training.settings.playbook_tokens - playbook_tokens(base.policy.playbook)
    return (
        f"Its tools: {', '.join(sorted(training.tools)[:TOOLS_SHOWN]) or 'none'}. "
        f"Requests that it gets: {' | '.join(requests) or 'unknown'}\n"
        f"The target is `{training.session.config.target}`, which {code}. "
        f"The playbook may grow by {max(room, 0)} tokens."
    )


def _about_entry(entry: Entry) -> str:
    counts = f"helped {entry.helpful}, harmed {entry.harmful}" if entry.helpful or entry.harmful else ""
    return "; ".join(filter(None, [entry.section or entry.kind, counts, "locked" * entry.locked]))


def _in_words(delta: Delta) -> str:
    return " ".join([delta.op, *delta.ids, delta.content.sentence if delta.content else ""]).strip()
