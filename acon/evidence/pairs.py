"""A full-context side that succeeded beside a compressed side that failed.

A pair carries its own short excerpts, so it reads the same however long its trajectory was.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

from acon.evidence.matching import find
from acon.evidence.needs import Need
from acon.evidence.split import ensure_training
from acon.files import FORMAT, Record, digest
from acon.playbook.deltas import Delta
from acon.playbook.versions import Feedback, Version
from acon.trajectory.messages import Message, observations, render, text_of
from acon.trajectory.records import Trajectory
from acon.workspace.folder import Folder
from acon.workspace.store import Store

PairEvidence = Literal["retention", "imported", "replay", "live"]
Cause = Literal[
    "lost value", "wrong argument", "fetched again", "redid work", "broke a rule", "extra steps", "failed"
]

GOAL_CHARS = 400
ACTION_CHARS = 400
NOTE_CHARS = 1600
SOURCE_CHARS = 2400
AROUND_VALUE_CHARS = 120
MAX_SOURCES = 4


class Side(Record):
    trajectory: str = ""
    """The id of the stored run that this side was found in, if it was really run."""
    step: int = 0
    """Compressed side: the message of that run that went wrong."""
    context: str
    """Full side: the parts of the span that mattered. Compressed side: the note that stood in for it."""
    action: str = ""
    """What the agent did where the two sides part."""
    runs: int = 0
    successes: int = 0
    """How often this side was tried to confirm the pair, and how often it went well."""


class Pair(Record):
    format: int = FORMAT
    id: str
    task: str
    evidence: PairEvidence
    cause: Cause
    version: str = ""
    """The version that compressed, unless the agent's own compressor did."""
    at: int
    """The boundary, as a number of messages."""
    goal: str
    lost: list[Need] = []
    full: Side
    compressed: Side

    @property
    def source(self) -> tuple[str, ...]:
        """Pairs with one source teach one lesson."""
        return (self.lost[0].tool, self.lost[0].path) if self.lost else (self.cause,)

    def tallied(self, full: Sequence[bool], compressed: Sequence[bool]) -> "Pair":
        """With whether each try of each side went well."""
        sides = {"full": (self.full, full), "compressed": (self.compressed, compressed)}
        return self.model_copy(
            update={
                name: side.model_copy(update={"runs": len(tries), "successes": sum(tries)})
                for name, (side, tries) in sides.items()
            }
        )


def pair_store(workspace: Folder) -> Store[Pair]:
    return Store(workspace.data / "pairs.jsonl", Pair)


def save_pairs(workspace: Folder, found: Sequence[Pair], examined: set[str]) -> None:
    """A run that was examined again keeps an old pair only if some version was learned from it."""
    store, cited = pair_store(workspace), cited_by(workspace.versions.all())
    if next(iter(store), None) is None:
        ensure_training(workspace, (pair.task for pair in found))
    kept = (pair for pair in store if pair.id in cited or pair.full.trajectory not in examined)
    store.replace({pair.id: pair for pair in [*kept, *found]}.values())


def open_pairs(pairs: Iterable[Pair], version: Version, versions: Sequence[Version]) -> list[Pair]:
    """The pairs that neither `version` nor its ancestors were learned from."""
    lineage, unvisited = [version], {v.name: v for v in versions}
    while parent := unvisited.pop(lineage[-1].parent or "", None):
        lineage.append(parent)
    cited = cited_by(lineage)
    return [pair for pair in pairs if pair.id not in cited]


class Learned(Protocol):
    """A version, or a candidate for one."""

    @property
    def deltas(self) -> Sequence[Delta]: ...

    @property
    def feedback(self) -> Sequence[Feedback]: ...


def cited_by(versions: Sequence[Learned]) -> set[str]:
    by_deltas = {pair for v in versions for delta in v.deltas for pair in delta.pairs}
    return by_deltas | {pair for v in versions for item in v.feedback for pair in item.pairs}


def make_pair(
    full: Trajectory,
    *,
    evidence: PairEvidence,
    cause: Cause,
    version: str,
    at: int,
    note: str,
    lost: Sequence[Need],
    full_action: Message | None,
    compressed_action: Message | None = None,
    compressed_id: str = "",
    compressed_step: int = 0,
    full_step: int | None = None,
) -> Pair:
    """`full_step` is where `full_action` stands, if `full` is another run than the one with the boundary."""
    history = full.messages[: at if full_step is None else min(at, full_step)]
    asked = next((message for message in full.messages if message.get("role") == "user"), {})
    return Pair(
        id=digest([full.id, at, version, compressed_id, render(full_action or {})], 8),
        task=full.task,
        evidence=evidence,
        cause=cause,
        version=version,
        at=at,
        goal=clip(text_of(asked), GOAL_CHARS),
        lost=list(lost),
        full=Side(
            trajectory=full.id,
            context=_sources(full.messages, lost) if lost else _span(history, full_action or {}),
            action=clip(render(full_action or {}), ACTION_CHARS),
        ),
        compressed=Side(
            trajectory=compressed_id,
            step=compressed_step,
            context=clip(note, NOTE_CHARS),
            action=clip(render(compressed_action or {}), ACTION_CHARS),
        ),
    )


def clip(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars * 2 // 3]} … {text[-(chars // 3) :]}"


def _sources(messages: Sequence[Message], lost: Sequence[Need]) -> str:
    """The words around each lost value, one line for each message that held any."""
    lines: dict[int, str] = {}
    for need in lost:
        text = render(messages[need.source])
        start = max(find(text, need.value) - AROUND_VALUE_CHARS, 0)
        end = start + 2 * AROUND_VALUE_CHARS + len(need.value)
        around = f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
        lines.setdefault(need.source, f"{need.tool or messages[need.source]['role']}: {around}")
    return "\n".join(list(lines.values())[:MAX_SOURCES])


def _span(messages: Sequence[Message], action: Message) -> str:
    """With no lost value to point at: the messages that share the rarest words with the right action."""
    tools = {result.position: result.call.tool for result in observations(messages)}
    lines = {
        position: f"{tools.get(position, message['role'])}: {clip(render(message), ACTION_CHARS)}"
        for position, message in enumerate(messages)
        if message["role"] not in ("system", "developer")
    }
    relevance = dict.fromkeys(lines, 0.0)
    for word in set(render(action).lower().replace('"', " ").split()):
        holders = [position for position, line in lines.items() if word in line.lower()]
        for position in holders:
            relevance[position] += 1 / len(holders)
    chosen, room = [], SOURCE_CHARS
    for position in sorted(lines, key=lambda position: (-round(relevance[position], 6), -position)):
        if len(lines[position]) <= room:
            chosen.append(position)
            room -= len(lines[position])
    return "\n".join(lines[position] for position in sorted(chosen))
