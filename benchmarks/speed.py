"""How long each command takes, apart from any model.

python -m benchmarks.speed [commands] [latency] [scale] [compressor] [logs] [gateway] --corpora DIR

The model is scripted and served over HTTP on loopback, so these are figures for acon's own work.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from acon.playbook.versions import Versions
from acon.report.terminal import print_table
from tests import scripted
from tests.model_server import ModelServer

ACON = str(Path(sys.executable).with_name("acon"))
LATENCY = 0.5
CONCURRENCY = 32
REPEATS = 7


def timed(folder, *arguments):
    """Seconds and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [ACON, "-C", folder, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def new_workspace(folder, server, runs):
    timed(
        folder, "init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET
    )
    with (folder / "acon.toml").open("a") as config:
        config.write(f"concurrency = {CONCURRENCY}\n")
    return scripted.write_logs(folder / "logs.jsonl", runs)


def commands(root, server):
    columns = {}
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
        lines = [
            *(
                ["--help"],
                ["log"],
                ["log", "--json"],
                ["show"],
                ["diff"],
                ["export"],
                ["promote", "v2"],
                ["pairs"],
            ),
            *(
                ["why", tuned.playbook.entries[0].id],
                ["audit", logs],
                ["report", "-o", folder / "report.html"],
            ),
            ["optimize", "--dry-run"],
        ]
        columns[size] = {
            " ".join(part for part in line[:2] if isinstance(part, str) and part != "-o"): statistics.median(
                timed(folder, *line)[0] for _ in range(REPEATS)
            )
            for line in lines
        }
    small, large = columns.values()
    print_table(
        ["Command", *columns], [(name, f"{small[name]:.2f} s", f"{large[name]:.2f} s") for name in small]
    )


class Slow:
    """A model with a fixed latency that works out the least time that the calls it saw could have taken."""

    def __init__(self, respond):
        self.respond, self.arrivals = respond, []

    def __call__(self, request):
        self.arrivals.append(time.perf_counter())
        time.sleep(LATENCY)
        return self.respond(request)

    def row(self, name):
        """A call that arrives at an idle server had to wait for those before it. No other call had to."""
        ended, bursts = time.perf_counter(), [0]
        for earlier, arrival in zip([self.arrivals[0], *self.arrivals], self.arrivals, strict=False):
            bursts += [0] * (arrival - earlier > LATENCY)
            bursts[-1] += 1
        ideal, took = (
            sum(math.ceil(calls / CONCURRENCY) for calls in bursts) * LATENCY,
            ended - self.arrivals[0],
        )
        return name, len(self.arrivals), f"{ideal:.1f} s", f"{took:.1f} s", f"{took / ideal:.2f}"


def latency(root, server):
    rows = []
    for runs in (64, 640):
        folder = root / f"latency-{runs}"
        logs = new_workspace(folder, server, runs)
        # Accepting no pin makes optimize write new summaries, which is the slow way.
        for command in (["collect", logs], ["optimize"]):
            server.respond = slow = Slow(lambda request: scripted.respond(request, accept=False))
            timed(folder, *command)
            rows.append(slow.row(f"{command[0]}, {runs} logs"))
    rows.append(gepa(server))
    server.respond = scripted.respond
    print_table(["Job", "Calls", "Least", "Took", "Ratio"], rows)


def gepa(server):
    import dspy

    def respond(request):
        text = json.dumps(request["messages"])
        if "[[ ## answer" not in text:
            return f"```\nAnswer with care, draft {len(server.requests)}.\n```"
        return f"[[ ## answer ## ]]\n{'yes' if 'care' in text else 'no'}\n\n[[ ## completed ## ]]"

    lm = dspy.LM("openai/m", api_base=server.url, api_key="none", model_type="chat", cache=False)
    examples = [dspy.Example(question=f"Question {n}").with_inputs("question") for n in range(128)]
    optimizer = dspy.GEPA(
        metric=lambda _gold, guess, *_, **__: 0.5 * (guess.answer == "yes"),
        max_metric_calls=200,
        reflection_lm=lm,
        num_threads=CONCURRENCY,
    )
    server.respond = slow = Slow(respond)
    with dspy.context(lm=lm):
        optimizer.compile(dspy.Predict("question -> answer"), trainset=examples[:64], valset=examples[64:])
    return slow.row("dspy.GEPA, 128 examples")


def scale(root, server):
    rows = []
    for runs in (1000, 10_000):
        folder = root / f"scale-{runs}"
        logs = new_workspace(folder, server, runs)
        for command in (["collect", logs], ["optimize"]):
            seconds, megabytes = timed(folder, *command)
            server.requests.clear()
            rows.append((command[0], f"{runs:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"))
    print_table(["Command", "Trajectories", "Time", "Peak memory"], rows)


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
