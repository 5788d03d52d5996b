"""Pairs in words: a line for each, or the two split of one next to each other."""

import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import typer

from acon.evidence.excerpts import excerpt
from acon.evidence.needs import Need
from acon.evidence.pairs import Pair, Side
from acon.evidence.split import Split
from acon.report.terminal import plain, print_table, say, styled
from acon.report.versions import hanging
from acon.wording import counted

LOST_CHARS = 40
LOSSES_SHOWN = 6
MAX_WIDTH = 140
STANDING = {
    "retention": "The compressed context lacks what the run used. Whether the agent would fail is untested.",
    "facts": "A model found the facts and judged the note. Whether the agent would fail is untested.",
    "imported": "Seen once in the logs, and not repeated.",
    "replay": "The model took the recorded action in {full} without this summary, {compressed} with it.",
    "live": "It went well in {full} without this summary, and in {compressed} with it.",
}
BY_LIKENESS = "Not repeated itself: it lost the same field as pairs that were repeated and confirmed."


class Row(NamedTuple):
    """One thing, as each side had it."""

    title: str
    full: str
    compressed: str


def list_pairs(pairs: Sequence[Pair], split: Split) -> None:
    rows = (
        (
            pair.id,
            pair.task,
            _use(pair, split),
            pair.version or "logged",
            pair.evidence,
            pair.cause,
            excerpt(_values(pair), LOST_CHARS),
        )
        for pair in pairs
    )
    print_table(("id", "task", "split", "version", "evidence", "cause", "lost"), rows)


def show_pair(pair: Pair) -> None:
    typer.echo(styled(f"Pair {pair.id}: {pair.cause} (evidence: {pair.evidence})", bold=True))
    say(f"{whereabouts(pair)}\n{hanging(pair.goal)}\n")
    typer.echo(_columns(pair))
    say("\n".join(["", *losses(pair), standing(pair)]))


def whereabouts(pair: Pair) -> str:
    by = pair.version or "the agent's own compressor"
    by = f"a candidate from {by}" if pair.from_search else by
    return f"Task {pair.task}, compressed by {by} after {counted(pair.at, 'message')}"


def standing(pair: Pair) -> str:
    """How far the pair can be trusted."""
    if pair.evidence in ("replay", "live") and not pair.compressed.runs:
        return BY_LIKENESS
    return STANDING.get(pair.evidence, "").format(full=_tally(pair.full), compressed=_tally(pair.compressed))


def losses(pair: Pair) -> Iterator[str]:
    """Say of each loss where it was learned and where it was needed."""
    for word, facts in (("Lost", pair.missing), ("Contradicted", pair.contradicted)):
        for fact in facts:
            yield f"{word} ({fact.kind}): {' '.join(fact.text.split())}"
            yield hanging(f'learned at message {fact.source}: "{fact.quote}"')
            yield hanging(f"needed at message {fact.used_at}: {fact.use}")
    yield from (f"Invented: {' '.join(claim.split())}" for claim in pair.invented)
    for need in pair.lost[:LOSSES_SHOWN]:
        field = f" {need.path}" if need.path.strip("$") else ""
        source = f"{need.tool}{field}" if need.tool else "the conversation"
        use = f"{need.argument or 'the input'} of {need.used_by}"
        yield f"Lost: {need.value}, from {source}, needed as {use}."
    if (more := len(pair.lost) - LOSSES_SHOWN) > 0:
        yield f"And {counted(more, 'more value')}."


def rows_of(pair: Pair) -> list[Row]:
    saw = Row("The agent saw", pair.full.context, pair.compressed.context or "(no summary is on record)")
    did = Row("It then did", pair.full.action or "(nothing)", pair.compressed.action or "(not run)")
    return [saw, did] if pair.full.action or pair.compressed.action else [saw]


def marked(text: str, lost: Sequence[Need]) -> Iterator[tuple[str, bool]]:
    """`text` in pieces, each with whether it is a lost value."""
    while places := [(at, -len(n.value)) for n in lost if (at := text.find(n.value)) >= 0 and n.value]:
        start, minus_length = min(places)
        yield text[:start], False
        yield text[start : start - minus_length], True
        text = text[start - minus_length :]
    yield text, False


def _columns(pair: Pair) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def cell(title: str, text: str) -> Text:
        # The brackets keep the mark where colour is off.
        pieces = (
            (f"«{plain(piece)}»", "bold yellow") if is_lost else plain(piece)
            for piece, is_lost in marked(text, pair.lost)
        )
        return Text.assemble((f"{title}:\n", "dim"), *pieces)

    headers = (Column(title, ratio=1, overflow="fold") for title in ("Full context", "Compressed context"))
    table = Table(*headers, box=box.SQUARE, expand=True, show_lines=True)
    for row in rows_of(pair):
        table.add_row(cell(row.title, row.full), cell(row.title, row.compressed))
    console = Console(width=min(shutil.get_terminal_size((100, 24)).columns, MAX_WIDTH))
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip("\n")


def _use(pair: Pair, split: Split) -> str:
    return "held out" if split.is_heldout(pair.task) else "training"


def _values(pair: Pair) -> str:
    facts = len(pair.missing) + len(pair.contradicted)
    counts = [f"{facts} of {counted(facts + len(pair.kept), 'fact')}"] if facts else []
    return ", ".join([*counts, *["an invention"] * bool(pair.invented), *(need.value for need in pair.lost)])


def _tally(side: Side) -> str:
    return f"{side.successes} of {counted(side.runs, 'run')}"
