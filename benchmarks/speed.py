"""How long each command takes, apart from any model.

python -m benchmarks.speed [commands] [latency] [scale] [compressor] [logs] [gateway] --corpora DIR

The model is scripted and served over HTTP on loopback, so these are figures for acon's own work.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from acon.playbook.versions import Versions
from acon.report.terminal import print_table
from benchmarks.latency import latency
from benchmarks.timing import new_workspace, timed
from tests import scripted
from tests.model_server import ModelServer

REPEATS = 5
INSTANT = ("--help", "log", "show", "diff", "export", "promote v2", "pairs")


def commands(root, server):
    columns, one_run = {}, scripted.write_logs(root / "one.jsonl", 1)
    for size, runs, count in (("2 versions, 20 runs", 20, 2), ("1,000 versions, 1,000 runs", 1000, 1000)):
        folder = root / f"commands-{runs}"
        logs = new_workspace(folder, server, runs)
        timed(folder, "collect", logs)
        timed(folder, "optimize")
        versions = Versions(folder / "playbook")
        tuned = versions.get()
        for number in range(3, count + 1):
            text = (versions.folder / "v2.json").read_text().replace('"name": "v2"', f'"name": "v{number}"')
            (versions.folder / f"v{number}.json").write_text(text)
        lines = {
            **{line: line.split() for line in INSTANT},
            "why": ["why", tuned.playbook.entries[0].id],
            "audit": ["audit", logs],
            "compress": ["compress", one_run, "--context-budget", scripted.BUDGET, "--strategy", "mask"],
            "report": ["report", "-o", folder / "report.html"],
            "optimize --dry-run": ["optimize", "--dry-run"],
            "eval --dry-run": ["eval", "--dry-run"],
        }
        columns[size] = {
            name: statistics.median(timed(folder, *line).seconds for _ in range(REPEATS))
            for name, line in lines.items()
        }
    small, large = columns.values()
    print_table(
        ["Command", *columns], [(name, f"{small[name]:.2f} s", f"{large[name]:.2f} s") for name in small]
    )


def scale(root, server):
    rows = []
    for runs in (1000, 10_000):
        folder = root / f"scale-{runs}"
        logs = new_workspace(folder, server, runs)
        # By default `collect` stops at 400 tasks or 5 million tokens, which would hide how its time grows.
        for command in (["collect", logs, "--exhaustive", "--max-tokens", 10**9], ["optimize"]):
            server.requests.clear()
            seconds, megabytes = timed(folder, *command)
            rows.append(
                (command[0], f"{runs:,}", len(server.requests), f"{seconds:.1f} s", f"{megabytes:.0f} MB")
            )
    print_table(["Command", "Trajectories", "Calls", "Time", "Peak memory"], rows)


PARTS = {"commands": commands, "latency": latency, "scale": scale}
# These have commands of their own, and the first two read the corpora.
ELSEWHERE = {"compressor": "compress_speed", "logs": "logs", "gateway": "gateway"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, *ELSEWHERE])
    parser.add_argument("--corpora", help="without it, the compressor and logs parts are left out")
    options = parser.parse_args()
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with tempfile.TemporaryDirectory() as root, ModelServer(scripted.respond) as server:
        for part in options.parts:
            if part in PARTS:
                PARTS[part](Path(root), server)
            elif part == "gateway" or options.corpora:
                arguments = [] if part == "gateway" else [options.corpora]
                subprocess.run(
                    [sys.executable, "-m", f"benchmarks.{ELSEWHERE[part]}", *arguments], check=True
                )
            print()


if __name__ == "__main__":
    main()
