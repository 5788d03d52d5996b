"""What share of the needs found in coding runs are real.

    python -m benchmarks.needs CORPORA [--show]

Draws a seeded sample and scores it with `needs_labels.jsonl`, which is model-labelled. `--show` prints
what a labeller sees. A need that has no label counts as not real.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from scipy.stats import binomtest

from acon.compress.boundaries import boundaries
from acon.evidence.matching import find
from acon.evidence.needs import Need, NeedFinder
from acon.files import digest
from acon.logs.read import read_logs
from acon.trajectory.messages import render
from acon.trajectory.records import Trajectory

CODING = ("mini-swe-agent", "swe-agent", "claude-code", "codex", "pi-openclaw")
BUDGET = 8000
SAMPLE = 50
LABELS = Path(__file__).with_name("needs_labels.jsonl")


def all_needs(corpora: Path) -> Iterator[tuple[str, Trajectory, Need]]:
    for run in read_logs([corpora / name for name in CODING]):
        finder, points = NeedFinder(run.messages, run.tools), boundaries(run.messages, run.tools, BUDGET)
        for point, following in zip_longest(points, points[1:]):
            for need in finder.needs(point.kept_from, point.at, following and following.at):
                yield digest([run.id, need.used_at, need.value], 12), run, need


def excerpt(run: Trajectory, position: int, value: str) -> str:
    text = render(run.messages[position])
    at = max(find(text, value), 0)
    around = " ".join(text[max(at - 110, 0) : at + len(value) + 50].split())
    return f"{position} {run.messages[position]['role']}: {around}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    needs = sorted(all_needs(arguments.corpora), key=lambda found: found[0])
    # Ordering by digest is a random draw that changes little when the set of needs does.
    sample = needs[:SAMPLE]
    labels = {row["need"]: row["real"] for row in map(json.loads, LABELS.read_text().splitlines())}
    for key, run, need in sample if arguments.show else ():
        first = next(i for i, message in enumerate(run.messages) if find(render(message), need.value) >= 0)
        print(f"{key} {run.source} {need.value!r}")
        for name, position in (("first", first), ("used", need.used_at)):
            print(f"  {name} {excerpt(run, position, need.value)}")
    real = sum(labels.get(key, False) for key, _, _ in sample)
    low, high = binomtest(real, len(sample)).proportion_ci(method="wilson")
    sources = dict(Counter(run.source for _, run, _ in sample))
    print(f"{len(needs)} needs at a budget of {BUDGET}; sampled {sources}")
    print(f"{real} of {len(sample)} are real (95% interval {low:.0%} to {high:.0%})")
    print(f"{sum(key not in labels for key, _, _ in sample)} have no label")


if __name__ == "__main__":
    main()
