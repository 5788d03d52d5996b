"""The peak memory and CPU time of `collect` as the logs grow.

python -m benchmarks.collect_memory [--runs 1000 10000]

This is a simulation: the logs are generated, and the model is scripted and served over HTTP on loopback.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from acon.report.terminal import print_table
from tests import scripted
from tests.model_server import ModelServer


def measure(runs, folder, server):
    acon = [sys.executable, "-m", "cli", "-C", folder]
    options = ["--model", "openai/m", "--api-base", server.url, "--context-budget", str(scripted.BUDGET)]
    subprocess.run([*acon, "init", *options], check=True, capture_output=True)
    logs = Path(folder) / "logs.jsonl"
    with logs.open("w") as file:
        file.writelines(json.dumps(scripted.log_row(number)) + "\n" for number in range(runs))
    with subprocess.Popen([*acon, "collect", logs, "--json"], stdout=subprocess.PIPE) as process:
        found = json.load(process.stdout)
        used = os.wait4(process.pid, 0)[2]
    megabytes, seconds = logs.stat().st_size / 1e6, used.ru_utime + used.ru_stime
    return found["trajectories"], f"{megabytes:.0f}", found["pairs"], used.ru_maxrss // 1024, f"{seconds:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 10_000])
    rows = []
    for runs in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder, ModelServer(scripted.respond) as server:
            rows.append(measure(runs, folder, server))
    print_table(("trajectories", "logs (MB)", "pairs", "peak memory (MiB)", "CPU (s)"), rows)


if __name__ == "__main__":
    main()
