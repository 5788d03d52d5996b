"""An audit in the terminal, and as a page."""

from collections.abc import Sequence
from typing import NamedTuple

import typer

from acon.audit.records import Audit, RealCompaction
from acon.report import audit_words as words
from acon.report.terminal import say, styled

SHOWN = 3
SKIPS_SHOWN = 10
PAGE_ROWS = 10
BAR_CHARS = 30


class NextStep(NamedTuple):
    """What to run after an audit, and why."""

    reason: str
    commands: list[str]


def audit_page(audit: Audit, step: NextStep) -> str:
    """The audit as one self-contained HTML page."""
    from acon.report.html import render_page

    return render_page("audit.html", audit=audit, step=step, words=words, rows=PAGE_ROWS)


def print_audit(audit: Audit, step: NextStep) -> None:
    """Print the main findings of an audit."""
    median, largest = words.amount(audit.peak.median), words.amount(audit.peak.largest)
    say("\n".join(filter(None, [words.overview(audit), words.by_kind(audit)])))
    say(f"Peak context: {median} tokens in the median run, {largest} in the largest.")
    real = [line for one in audit.real_compactions[:SHOWN] for line in _compaction(one)]
    _section(words.verdict(audit), real + _more(audit.compactions, SHOWN))
    if audit.tokens_sent:
        title = f"Where the tokens go (about {words.amount(audit.tokens_sent)} sent, over all requests)"
        _section(title, _parts(audit) + words.savings(audit))
    if audit.needed:
        needed = [
            (f"{row.needs:,}", words.short(f"{row.source} {row.path}", 56), words.short(row.example, 32))
            for row in audit.needed[: SHOWN + 2]
        ]
        _section("Needed later", [words.needs(audit), *_aligned(needed)])
    if audit.savings.projection * 200 > audit.tokens_sent:
        unused = [
            (words.amount(r.tokens), words.short(f"{r.tool} {r.path}", 88)) for r in audit.unused[:SHOWN]
        ]
        _section(
            "Never passed on or quoted (tokens sent)", _aligned(unused) + _more(len(audit.unused), SHOWN)
        )
    if audit.skipped or audit.unmatched_labels:
        # A log that was read in part matters more than a file that is no log.
        skipped = sorted(audit.skipped, key=lambda entry: not entry.reason.startswith("in part"))
        lines = [f"{entry.path}: {entry.reason}" for entry in skipped[:SKIPS_SHOWN]]
        _section("Skipped", [*lines, *_more(len(skipped), SKIPS_SHOWN), words.unmatched(audit)])
    _section(f"Next: {step.reason}", step.commands)


def _section(title: str, lines: list[str]) -> None:
    typer.echo("\n" + styled(title, bold=True))
    for line in filter(None, lines):
        say("  " + line.replace("\n", " "))


def _compaction(one: RealCompaction) -> list[str]:
    lost = ", ".join(words.short(value, 32) for value in one.lost[:SHOWN])
    calls = dict.fromkeys(f"    {repeat.tool} {words.short(repeat.target, 72)}" for repeat in one.fetched)
    return [
        words.whereabouts(one),
        f"  {words.losses(one)}",
        lost and f"    {lost}{', ...' if len(one.lost) > SHOWN else ''}",
        f"  {words.repeated(one)}",
        *list(calls)[:SHOWN],
    ]


def _parts(audit: Audit) -> list[str]:
    total = audit.tokens_sent
    return _aligned(
        [
            (words.share(tokens, total), name, "#" * round(BAR_CHARS * tokens / total))
            for name, tokens in words.main_parts(audit, SHOWN + 1)
        ]
    )


def _aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    """Rows as columns, with the first, a figure, aligned to the right."""
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].rjust(first), *map(str.ljust, row[1:], rest)]).rstrip() for row in rows]


def _more(count: int, shown: int) -> list[str]:
    return [f"and {count - shown:,} more (--json lists all)"] if count > shown else []
