"""A playbook's entries as the Markdown that a summarizer reads."""

import re
from collections.abc import Iterable
from itertools import groupby

from acon.playbook.entries import OBSERVATIONS, Content, Entry, Playbook

CODE_SECTION = "Values to carry"


def history_guideline(playbook: Playbook) -> str:
    return markdown(entry for entry in playbook.of_kind("guideline") if entry.section != OBSERVATIONS)


def observation_guideline(playbook: Playbook) -> str:
    return markdown(entry for entry in playbook.of_kind("guideline") if entry.section == OBSERVATIONS)


def prompt_only(playbook: Playbook) -> Playbook:
    """For a target that takes only a prompt: pins and projections become sentences."""
    guidelines = [entry for entry in playbook.of_kind("guideline") if entry.section != OBSERVATIONS]
    spelled_out = [
        Entry(id=entry.id, section=CODE_SECTION, text=entry.sentence)
        for entry in playbook.entries
        if entry.kind != "guideline"
    ]
    return Playbook(entries=(*guidelines, *spelled_out))


def markdown(entries: Iterable[Entry]) -> str:
    blocks = []
    for section, group in groupby(entries, lambda entry: entry.section):
        if section:
            blocks.append(heading(section))
        for is_list, alike in groupby(group, lambda entry: bool(entry.marker)):
            blocks.append(("\n" if is_list else "\n\n").join(map(block, alike)))
    return "\n\n".join(blocks)


def heading(section: str) -> str:
    """A section taken from a person's own prompt may carry its own level, as in `### Files`."""
    return section if section.lstrip().startswith("#") else f"## {section}"


def block(content: Content) -> str:
    return content.marker + re.sub(r"\n(?=.)", "\n" + " " * len(content.marker), content.text)
