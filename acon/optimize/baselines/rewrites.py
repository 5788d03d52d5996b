"""A guideline that a model wrote whole, as deltas."""

import re
import textwrap
from collections.abc import Iterator

from acon.errors import AconError
from acon.files import FORMAT
from acon.models.reply import BadReplyError
from acon.optimize.validate import MAX_GUIDELINE_CHARS, MIN_GUIDELINE_CHARS
from acon.playbook.deltas import Delta
from acon.playbook.entries import Content, Playbook
from acon.playbook.guideline_file import parse_guideline
from acon.playbook.render import markdown

FENCE = re.compile(r"^ *```.*$", re.MULTILINE)
REASON = "The guideline was rewritten."


def as_text(playbook: Playbook) -> str:
    return markdown(playbook.of_kind("guideline"))


def rewritten(playbook: Playbook, text: str) -> list[Delta]:
    """Turn a rewrite into deltas. Locked entries, pins and projections stay. Removals come first."""
    try:
        draft = parse_guideline(
            f"<!-- acon guideline format={FORMAT} -->\n{FENCE.sub('', text)}", "the reply"
        )
    except AconError as error:
        raise BadReplyError("the reply held no guideline") from error
    old, said = playbook.of_kind("guideline"), {entry.text for entry in draft.entries}
    gone = [entry for entry in old if entry.text not in said and not entry.locked]
    new = [entry.content for entry in draft.entries if all(entry.text != kept.text for kept in old)]
    removals = [Delta(op="remove", ids=(entry.id,), reason=REASON) for entry in gone]
    return [*removals, *additions(new, REASON)]


def additions(contents: list[Content], reason: str) -> list[Delta]:
    return [Delta(op="add", content=content, reason=reason) for content in _sized(contents)]


def _sized(contents: list[Content]) -> Iterator[Content]:
    """Join or split entries that validation would refuse for their length, so that no word is lost."""
    waiting = ""
    for number, content in enumerate(contents, 1):
        text, waiting = f"{waiting} {content.text}".strip(), ""
        if len(text) < MIN_GUIDELINE_CHARS and number < len(contents):
            waiting = text
            continue
        lines = [text] if len(text) <= MAX_GUIDELINE_CHARS else _split(text)
        # Dots pad a last line that is too short and has nothing to join.
        yield from (
            content.model_copy(update={"text": line.ljust(MIN_GUIDELINE_CHARS, ".")}) for line in lines
        )


def _split(text: str) -> Iterator[str]:
    for sentence in re.split(r"(?<=[^.!?]{12}[.!?])\s+", text):
        yield from textwrap.wrap(sentence, MAX_GUIDELINE_CHARS)
