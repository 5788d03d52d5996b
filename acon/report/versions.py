"""Versions, their measurements and their deltas in words."""

from collections.abc import Iterator
from itertools import groupby

from acon.playbook.deltas import Delta
from acon.playbook.entries import Entry, Playbook
from acon.playbook.guideline_file import CODE_HEADING
from acon.report.terminal import plain, styled

SIGNS = {"add": "+", "update": "~", "merge": "~", "remove": "-"}


def describe_delta(delta: Delta, playbook: Playbook | None = None) -> str:
    """Plain lines. Given the playbook that the delta applies to, they also show the words it replaces."""
    section = f"({delta.content.section})" if delta.content and delta.content.section else ""
    what = ", ".join(delta.ids) or (delta.content.kind if delta.content else "")
    lines = [f"{SIGNS[delta.op]} {delta.op} {what} {section}".rstrip()]
    replaced = [entry for entry in playbook.entries if entry.id in delta.ids] if playbook else []
    lines += [hanging(f"was: {entry.sentence}") for entry in replaced]
    if delta.content:
        lines.append(hanging(f"{'now: ' if replaced else ''}{delta.content.sentence}"))
    if delta.reason:
        lines.append(hanging(f"why: {delta.reason}"))
    return plain("\n".join(lines))


def hanging(text: str) -> str:
    """Indented throughout, so that no line of an entry can pass for a line of the report."""
    return "    " + text.replace("\n", "\n    ")


def heading_of(entry: Entry) -> str:
    return entry.section.lstrip("# ") if entry.kind == "guideline" else CODE_HEADING


def entry_lines(playbook: Playbook) -> Iterator[str]:
    for heading, entries in groupby(playbook.entries, heading_of):
        yield ""
        if heading:
            yield styled(heading, bold=True)
        for entry in entries:
            text = hanging(plain(entry.sentence)).lstrip()
            yield f"  {styled(entry.id.ljust(10), fg='cyan')}  {text}{styled(standing(entry), dim=True)}"


def standing(entry: Entry) -> str:
    counts = [f"helpful {entry.helpful}, harmful {entry.harmful}"] if entry.helpful or entry.harmful else []
    marks = [*counts, *(["locked"] if entry.locked else [])]
    return f"  [{', '.join(marks)}]" if marks else ""
