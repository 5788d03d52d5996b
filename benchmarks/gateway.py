"""What the gateway adds to a 100 KB request, and whether 64 runs at once mix. The model is scripted.

python -m benchmarks.gateway
"""

import http.client
import json
import os
import threading
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from acon.compress.compressor import Compressor
from acon.models.journal import Journal
from acon.models.model import Model
from acon.models.reply import Reply
from acon.models.settings import ModelSettings
from acon.parallel import parallel_map
from acon.playbook.entries import Playbook
from acon.rollout.agents import AgentSpec
from acon.rollout.runner import Runner
from acon.rollout.settings import RolloutSettings
from acon.trajectory.credentials import find_credentials
from acon.trajectory.messages import tool_call
from tests import rollout_world as world
from tests.model_server import ModelServer

ROOT = str(Path(__file__).parents[1])
RUNS, STEPS, AT_ONCE = 30, 10, 64


def turn(task, number, rows):
    result = json.dumps([{"id": f"{task['id']}_{number}_{row}", "state": "shipped"} for row in range(rows)])
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [tool_call(f"c{number}", "read", {"page": number})],
        },
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def timing_agent(task, _):
    """Sends a growing history to the gateway and straight to the model in turn, and writes down the times."""
    messages = [{"role": "user", "content": f"Task {task['id']}"}]
    messages += [message for number in range(50) for message in turn(task, number, 39)]
    gateway = int(os.environ["OPENAI_BASE_URL"].removesuffix("/v1").rpartition(":")[2])
    lines = [http.client.HTTPConnection("127.0.0.1", port) for port in (gateway, task["port"])]
    with Path(task["times"]).open("a") as times:
        for step in range(STEPS):
            messages += turn(task, 50 + step, 1)
            body, row = json.dumps({"model": "m", "messages": messages}).encode(), []
            for line in lines:
                start = time.perf_counter()
                line.request(
                    "POST",
                    "/v1/chat/completions",
                    body,
                    {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
                )
                assert json.load(line.getresponse())["choices"]
                row.append((time.perf_counter() - start) * 1000)
            print(json.dumps([*row, len(body)]), file=times)
    return 1


def latency(label, server, model, folder):
    times = folder / f"{label}.jsonl"
    compressor = Compressor(Playbook(), model, 100_000)
    with Runner(
        AgentSpec(function="benchmarks.gateway:timing_agent", directory=ROOT), model, RolloutSettings(), 1
    ) as runner:
        for number in range(RUNS + 1):
            task = {"id": f"t{number}", "port": server.server_port, "times": str(times)}
            assert runner.run(task, compressor, sample="").trajectory.succeeded
            server.requests.clear()
    # The first run pays for imports.
    rows = [json.loads(line) for line in times.read_text().splitlines()][STEPS:]
    added = [through - straight for through, straight, _ in rows]
    print(
        f"{label}: adds {median(added):.1f} ms at the median and {quantiles(added, n=20)[-1]:.1f} ms at the "
        f"95th percentile to {len(rows)} requests of {median(row[2] for row in rows) / 1000:.0f} KB"
    )


def mixing(server, model):
    everyone = threading.Barrier(AT_ONCE, timeout=60)

    def respond(request):
        if len(request["messages"]) == 2 and request.get("tools"):
            everyone.wait()
        return world.respond(request)

    server.respond = respond
    tasks = [{"id": f"task{number}x", "code": f"code{number}"} for number in range(AT_ONCE)]
    compressor, start = Compressor(Playbook(), model, 700), time.perf_counter()
    with Runner(
        AgentSpec(function="tests.rollout_world:agent", directory=ROOT), model, RolloutSettings(), AT_ONCE
    ) as runner:
        runs = parallel_map(lambda task: runner.run(task, compressor, sample=""), tasks, AT_ONCE)
    seconds = time.perf_counter() - start
    texts = [*(str(run.trajectory) for run in runs), *map(str, server.requests)]
    mixed = sum(sum(task["id"] in text for task in tasks) != 1 for text in texts)
    print(
        f"{AT_ONCE} runs in flight together: {len(server.requests)} model requests, {mixed} requests or "
        f"trajectories mixed, {sum(bool(run.error) for run in runs)} errors, {seconds:.1f} s"
    )


def main():
    with ModelServer() as server, TemporaryDirectory() as scratch:
        folder, settings = Path(scratch), ModelSettings(model="openai/m", api_base=server.url)
        line = http.client.HTTPConnection("127.0.0.1", server.server_port)

        def plain_http(request):
            line.request("POST", "/v1/chat/completions", json.dumps(request))
            return Reply(json.load(line.getresponse())["choices"][0]["message"], "stop", 1, 1)

        def model(name, backend=None):
            journal = Journal(folder / name)
            return Model(settings, journal=journal, backend=backend, find_credentials=find_credentials)

        latency("Without LiteLLM", server, model("a", plain_http), folder)
        latency("With LiteLLM", server, model("b"), folder)
        mixing(server, model("c"))


if __name__ == "__main__":
    main()
