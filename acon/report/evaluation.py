"""The results of `eval` as tables and sentences, for a terminal or a page."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from acon.evidence.kinds import EVIDENCE
from acon.optimize.scores import Evaluation, Group, Mean, Score
from acon.report.terminal import print_table, say
from acon.wording import counted

SPLITS = {"heldout": "held-out task", "training": "training task", "all": "task"}
MISSING = "-"


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def heading(found: Evaluation) -> str:
    repeats = f", {found.repeats} runs of each" if found.repeats > 1 else ""
    form = "; pins and projections as sentences" if found.prompt_only else ""
    return (
        f"Evidence: {found.evidence}, on {counted(found.tasks, SPLITS[found.split])}{repeats}; summaries by "
        f"{found.model} at a context budget of {found.context_budget:,}{form}."
    )


def score_table(found: Evaluation, scores: Sequence[Score]) -> Table:
    columns: dict[str, Callable[[Score], str]] = {
        f"{EVIDENCE[found.evidence].measure} (95%)": lambda row: _percent(row.score),
        f"points against {found.reference}": _points,
    }
    if found.evidence == "live" and found.repeats > 1:
        columns[f"pass^{found.repeats}"] = lambda row: _number(row.pass_k, ".1%")
    if any(row.unscored for row in scores):
        columns["unscored runs"] = lambda row: str(row.unscored)
    return Table(["", *columns], [[row.name, *(cell(row) for cell in columns.values())] for row in scores])


def usage_table(found: Evaluation) -> Table:
    """Means for one run. A column with nothing in it is left out."""
    formats = {"steps": ".1f", "repeated_calls": ".1f", "peak_tokens": ",.0f", "dependency": ",.0f"}
    formats |= {"tokens": ",.0f", "cost": ".4f"}
    known = [name for name in formats if any(getattr(row, name) is not None for row in found.scores)]
    header = ["per run", *(name.replace("_", " ").replace("cost", "cost ($)") for name in known)]
    rows = [
        [row.name, *(_number(getattr(row, name), formats[name]) for name in known)] for row in found.scores
    ]
    return Table(header, rows)


def group_title(group: Group) -> str:
    return f"{group.field} = {group.value} ({counted(max(row.tasks for row in group.scores), 'task')})"


def remarks(found: Evaluation) -> Iterator[str]:
    for row, group in found.regressions:
        where = f" where {group.field} = {group.value}" if group else ""
        yield f"Regression: {row.name} is worse than {found.reference}{where}, by more than chance."
    if any(row.unscored for row in found.scores):
        yield "A run that ends in an error, or has nothing to score, is left out of the scores."
    if any(group.value == "logged" for group in found.groups):
        yield "Logged summaries are scored at the logs' own compactions. The last table has every row there."
    if caveat := EVIDENCE[found.evidence].caveat:
        yield caveat


def print_evaluation(found: Evaluation) -> None:
    say(heading(found))
    tables = [("", score_table(found, found.scores)), ("", usage_table(found))]
    for title, table in [*tables, *((group_title(g), score_table(found, g.scores)) for g in found.groups)]:
        say(f"\n{title}" if title else "")
        print_table(*table)
    if lines := list(remarks(found)):
        say("\n".join(["", *lines]))


def _percent(score: Mean | None) -> str:
    return f"{score.mean:.1%} ({score.low:.0%} to {score.high:.0%})" if score else MISSING


def _points(row: Score) -> str:
    if not row.gain:
        return MISSING
    mean, low, high = (100 * part for part in (row.gain.mean, row.gain.low, row.gain.high))
    standing = "" if row.standing == "unclear" else f" {row.standing}"
    return f"{mean:+z.1f} ({low:+z.0f} to {high:+z.0f}){standing}"


def _number(value: float | None, form: str) -> str:
    return MISSING if value is None else format(value, form)
