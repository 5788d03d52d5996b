"""Where an entry came from, for a terminal or a program."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from acon.evidence.excerpts import excerpt
from acon.evidence.kinds import describe_measurement
from acon.evidence.pairs import Pair
from acon.playbook.entries import Entry
from acon.playbook.provenance import Event
from acon.report.comparison import marked_words
from acon.report.terminal import plain, styled
from acon.report.versions import hanging, heading_of, standing
from acon.wording import counted

SHOWN_PAIRS = 5
SHOWN_CHARS = 200


class Provenance(NamedTuple):
    entry: Entry
    is_current: bool
    events: list[Event]
    pairs: dict[str, Pair | None]
    """None for a pair that the workspace no longer holds."""


def as_terminal(found: Provenance) -> str:
    entry = found.entry
    about = [heading_of(entry), f"{'in' if found.is_current else 'not in'} the current version"]
    lines = [f"{styled(entry.id, bold=True)}  {plain(', '.join(filter(None, about)))}{standing(entry)}"]
    lines.append(hanging(plain(entry.sentence)))
    for event in found.events:
        lines += _event_lines(event, entry)
    if found.pairs:
        lines += ["", styled(f"{counted(len(found.pairs), 'pair')} (`acon pairs ID` shows one)", bold=True)]
    for position, (pair_id, pair) in enumerate(found.pairs.items()):
        lines += map(plain, _pair_lines(pair_id, pair, in_full=position < SHOWN_PAIRS))
    return "\n".join(lines)


def _event_lines(event: Event, entry: Entry) -> Iterator[str]:
    version, change = event.version, event.change
    what = ", ".join([change.op, *change.notes])
    aside = "" if event.shipped else " (not part of the current version)"
    yield ""
    yield styled(f"{version.name}: {what} by {version.origin}, {version.created}{aside}", bold=True)
    if any(side and side.sentence != entry.sentence for side in (change.before, change.after)):
        yield marked_words(change)
    details = [f"why: {delta.reason}" for delta in event.deltas if delta.reason]
    details += [f"merged: {', '.join(delta.ids)}" for delta in event.deltas if delta.op == "merge"]
    for feedback in event.feedback:
        details += [f"lost: {feedback.lost}", f"lesson: {feedback.lesson}"]
    if version.measurement:
        details.append(f"{version.name} as a whole was {describe_measurement(version.measurement)}")
    if version.parent is None:
        details.append("It was in the playbook from the start, and was not learned from a pair.")
    yield from (hanging(plain(detail)) for detail in dict.fromkeys(details))


def _pair_lines(pair_id: str, pair: Pair | None, in_full: bool) -> Iterator[str]:
    if pair is None:
        yield f"  {pair_id}  no longer among the workspace's pairs"
        return
    yield f"  {pair.id}  task {pair.task}: {pair.cause} (evidence: {pair.evidence})"
    details = {
        "lost": ", ".join([*(fact.text for fact in pair.missing), *(need.value for need in pair.lost)]),
        "with full context": pair.full.action,
        "compressed": pair.compressed.action,
    }
    for label, text in details.items():
        if text and in_full:
            yield hanging(f"{label}: {excerpt(' '.join(text.split()), SHOWN_CHARS)}")


def as_data(found: Provenance) -> dict[str, Any]:
    history = [
        {
            **event.version.model_dump(include={"created", "origin", "measurement"}),
            "version": event.version.name,
            "op": event.change.op,
            "notes": event.change.notes,
            "text": event.change.entry.sentence,
            "shipped": event.shipped,
            "reasons": [delta.reason for delta in event.deltas],
            "feedback": [feedback.model_dump() for feedback in event.feedback],
            "pairs": event.pairs,
        }
        for event in found.events
    ]
    return {
        "entry": found.entry.model_dump(),
        "current": found.is_current,
        "history": history,
        "pairs": [pair.model_dump() for pair in found.pairs.values() if pair],
        "missing_pairs": [pair_id for pair_id, pair in found.pairs.items() if pair is None],
    }
