"""`collect` and `optimize` under kill -9 and under a failing provider, beside a clean run.

python -m benchmarks.faults [--kills 50]

This is a simulation: the model is scripted, and served over HTTP on loopback.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tests import scripted
from tests.model_server import ModelServer, Raw, completion

CONCURRENCY = 4
TIMEOUT_SECONDS = 2
JOBS = {
    "logs": [["collect", "../logs.jsonl"], ["optimize"]],
    "agent": [["collect", "--tasks", "../tasks.jsonl", "--agent", "tests.scripted:agent"], ["optimize"]],
}


def start(folder, *arguments):
    # Run from the repository, so that the agent is found; files are named from the workspace.
    named = [str((folder / part).resolve()) if part.startswith("../") else part for part in arguments]
    command = [sys.executable, "-m", "cli", "-C", str(folder), *named]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(folder, *arguments):
    process = start(folder, *arguments)
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out


def new_workspace(root, server, name):
    scripted.write_logs(root / "logs.jsonl", 16)
    scripted.write_tasks(root / "tasks.jsonl", 16)
    folder = root / name
    finish(folder, "init", "--model", "openai/m", "--api-base", server.url, "--context-budget", "700")
    with (folder / "acon.toml").open("a") as config:
        config.write(f"concurrency = {CONCURRENCY}\ntimeout = {TIMEOUT_SECONDS}\n")
    return folder


def result_of(folder):
    """All that the commands leave behind, apart from the time of day."""
    versions = [
        json.loads(path.read_text()) | {"created": ""} for path in sorted(folder.glob("playbook/*.json"))
    ]
    return versions, [(folder / "data" / name).read_text() for name in ("pairs.jsonl", "trajectories.jsonl")]


def whole_job(root, server, name, job):
    """Its result, and the calls that each command made."""
    folder, calls = new_workspace(root, server, name), []
    for command in JOBS[job]:
        before = len(server.requests)
        finish(folder, *command)
        calls.append(len(server.requests) - before)
    return result_of(folder), calls


def killed_job(root, server, name, job, calls, kills, rng):
    """Each kill comes a moment after a random call, so that none is wasted on start-up."""
    folder, before, landed = new_workspace(root, server, name), len(server.requests), 0
    for command, total in zip(JOBS[job], calls, strict=True):
        began = len(server.requests)
        for point in sorted(rng.randint(1, total) for _ in range(kills)):
            process, point = start(folder, *command), max(began + point, len(server.requests) + 1)
            while len(server.requests) < point and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.02))
            landed += process.poll() is None
            process.kill()
            process.wait()
            finish(folder, "log")
        finish(folder, *command)
    return result_of(folder), landed, len(server.requests) - before - sum(calls)


def failing(share, seed):
    """A provider that fails a share of calls in five ways, and a count of each."""
    rng, lock, counts = random.Random(seed), threading.Lock(), Counter()
    faults = {
        "429": Raw(429),
        "500": Raw(500),
        "timeout": None,
        "broken JSON": Raw(200, '{"choices": [{"mess'),
        "cut off": completion("The order", "length"),
    }

    def respond(request):
        with lock:
            kind = rng.choice(list(faults)) if rng.random() < share else "answered"
            counts[kind] += 1
        if kind == "timeout":
            time.sleep(TIMEOUT_SECONDS + 1)
        return faults.get(kind) or scripted.respond(request)

    return respond, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    options, rng = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as temporary, ModelServer() as server:
        root = Path(temporary)
        for job in JOBS:
            server.respond = scripted.respond
            clean, calls = whole_job(root, server, f"{job}-clean", job)
            kills = same = repaid = rounds = 0
            while kills < options.kills / len(JOBS):
                rounds += 1
                result, landed, extra = killed_job(root, server, f"{job}-{rounds}", job, calls, 3, rng)
                kills, same, repaid = kills + landed, same + (result == clean), repaid + extra
            print(f"{job}: {kills} kills in {rounds} jobs of {sum(calls)} calls; {same} ended as if clean;")
            print(
                f"  {repaid / kills:.1f} calls paid again for each kill, with {CONCURRENCY} in flight at most"
            )
            server.respond, counts = failing(0.2, 0)
            result, _ = whole_job(root, server, f"{job}-failing", job)
            print(f"  with {dict(counts)}: {'same' if result == clean else 'DIFFERENT'} result")


if __name__ == "__main__":
    main()
