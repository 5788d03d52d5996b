"""What the starter's pins cost and what they keep, on recorded runs, with a fixed text for each summary.

python -m benchmarks.compress_pins CORPORA [--tuning]

No model is involved, so only the pins can keep a need.
"""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from acon import Compressor
from acon.compress.boundaries import boundaries
from acon.compress.note import VALUES, read_note
from acon.evidence.needs import NeedFinder, lost_needs
from acon.logs.read import read_logs
from acon.report.terminal import print_table
from acon.trajectory.messages import actions_of
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request, count_text

SUMMARY = "The user's request is still open, and some steps are done."


def measure(name: str, runs: Iterable[tuple[Trajectory, int]]) -> list[object]:
    """One row of the table, from runs and their budgets."""
    total: Counter[str] = Counter()
    for run, budget in runs:
        points = boundaries(run.messages, run.tools, budget)
        compressor = Compressor.load(model=lambda _: SUMMARY, context_budget=budget)
        finder = NeedFinder(run.messages, run.tools)
        results = compressor.compress_recorded(run.messages, run.tools, points)
        for point, end, result in zip(points, [*(p.at for p in points[1:]), None], results, strict=False):
            needs = finder.needs(point.kept_from, point.at, end)
            later = str(
                [call.arguments for message in run.messages[point.at :] for call in actions_of(message)]
            )
            values = {value.text for value in read_note(result.note)[1]}
            total.update(
                notes=1,
                tokens=count_text(result.note.partition(VALUES)[2]),
                values=len(values),
                used=sum(value in later for value in values),
                needs=len(needs),
                kept=len(needs) - len(lost_needs(needs, result.messages)),
            )
    return [
        name,
        total["notes"],
        f"{total['tokens'] / total['notes']:.0f}",
        f"{total['used']:,} of {total['values']:,} ({total['used'] / total['values']:.0%})",
        f"{total['kept']:,} of {total['needs']:,} ({total['kept'] / total['needs']:.1%})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument(
        "--tuning", action="store_true", help="only coding runs whose id ends in an even digit"
    )
    arguments = parser.parse_args()
    coding = read_logs([arguments.corpora / "mini-swe-agent"])
    runs = ((run, 16_000) for run in coding if not arguments.tuning or run.task[-1] in "02468")
    rows = [measure("mini-swe-agent at 16,000", runs)]
    support = list(read_logs([arguments.corpora / "tau-bench"]))
    for history in (1000, 1500, 2500):
        runs = ((run, count_request(run.messages[:1], run.tools) + history) for run in support)
        rows.append(measure(f"tau-bench, {history:,} for history", runs))
    print_table(["", "notes", "pinned tokens a note", "pinned values used later", "needs kept"], rows)


if __name__ == "__main__":
    main()
