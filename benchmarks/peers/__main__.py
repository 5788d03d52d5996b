"""Our optimizer beside ACON, ACE and GEPA on logs, and beside the starter and a one-line prompt.

  python -m benchmarks.peers --tuning LOG... --test LOG... --model MODEL --work DIR

Every method gets the same logs, models, starter, note size and facts score, and ships only a prompt. That
is then scored on the test logs. Replies are kept in DIR, so a stopped run goes on where it was.
"""

import argparse
import json
import sys
from pathlib import Path

from acon import AconError
from acon.playbook.guideline_file import PLAIN, STARTER, read_guideline
from benchmarks.peers import report
from benchmarks.peers.bench import Step, open_bench
from benchmarks.peers.entrants import ENTRANTS, enter


def arguments(given):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("--tuning", "--test"):
        parser.add_argument(name, type=Path, nargs="+", required=True, metavar="LOG")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR")
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base", metavar="URL")
    parser.add_argument("--test-judge", metavar="MODEL", help="another judge for the test logs")
    parser.add_argument("--methods", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--tokens", type=int, default=5_000_000, help="the budget of each method")
    parser.add_argument("--context-budget", type=int, default=16_000)
    parser.add_argument("--note-share", type=float, default=0.06)
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    parser.add_argument("--json", action="store_true")
    return parser.parse_args(given)


def run(options):
    options.work.mkdir(parents=True, exist_ok=True)
    settings = {
        "model": options.model,
        "api_base": options.api_base,
        "context_budget": options.context_budget,
        "target": "codex",
        "compress": {"note_share": options.note_share},
        "collect": {"boundaries": 1},
        "optimize": {"max_tokens": options.tokens},
    }
    steps = {}
    for name in options.methods:
        with open_bench(settings, options.tuning, options.work, options.tokens) as bench:
            steps[name] = enter(name, bench)
    steps |= {
        "starter": [Step(0, read_guideline(STARTER))],
        "one-line prompt": [Step(0, read_guideline(PLAIN))],
    }
    judge = {"models": {"judge": options.test_judge}} if options.test_judge else {}
    with open_bench(settings | judge, options.test, options.work) as bench:
        return report.score(steps, bench)


def main(given=None):
    options = arguments(given)
    try:
        curves = run(options)
    except AconError as error:
        print(error, file=sys.stderr)
        return 1
    print(json.dumps(curves) if options.json else report.table(curves))
    if options.plot:
        report.plot(curves, options.plot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
