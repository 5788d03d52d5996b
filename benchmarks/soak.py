"""20,000 requests from the official client through `acon serve`, with a promotion midway.

The model is scripted: it answers with a hash of the newest message, and names every conversation that it
finds in the request. Memory is read from /proc, so this needs Linux.

python -m benchmarks.soak [REQUESTS]
"""

import json
import re
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from pathlib import Path
from tempfile import TemporaryDirectory

from openai import OpenAI, OpenAIError

from acon.files import digest
from acon.parallel import parallel_map
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.workspace.folder import Folder
from tests.model_server import ModelServer, Raw

CLIENTS, TURNS, BUDGET = 16, 10, 1200


def answer_to(messages):
    names = sorted(set(re.findall(r"talk-\d+", json.dumps(messages))))
    return f"Seen {' '.join(names)} and {digest(messages[-1]['content'], 8)}."


def respond(request):
    text = answer_to(request["messages"])
    if not request.get("stream"):
        return text
    chunks = [
        json.dumps({"choices": [{"index": 0, "delta": {"content": part}}]}) for part in (text[:9], text[9:])
    ]
    events = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
    return Raw(body=events, headers={"Content-Type": "text/event-stream"})


class Soak:
    def __init__(self, url, pid, workspace, requests):
        self.client = OpenAI(base_url=url, api_key="none", max_retries=0)
        self.pid, self.workspace, self.requests = pid, workspace, requests
        self.counts, self.megabytes, self.lock = Counter(), [], threading.Lock()

    def converse(self, number):
        messages = [{"role": "system", "content": f"This is talk-{number}."}]
        for turn in range(TURNS):
            messages.append(
                {"role": "user", "content": f"Turn {turn} of talk-{number}. " + "Some words. " * 60}
            )
            is_promoted = self.counts["promotions"]
            try:
                text, headers = self.ask(messages, stream=(number + turn) % 2 == 1)
            except OpenAIError:
                self.count("lost")
                continue
            version = headers["X-Acon-Version"]
            outcome = "right" if text == answer_to(messages) else "mixed"
            self.count(
                outcome, "stale" if is_promoted and version == "v1" else version, headers["X-Acon-Status"]
            )
            messages.append({"role": "assistant", "content": text})

    def ask(self, messages, stream):
        raw = self.client.chat.completions.with_raw_response.create(
            model="m", messages=messages, stream=stream
        )
        if stream:
            return "".join(chunk.choices[0].delta.content for chunk in raw.parse()), raw.headers
        return raw.parse().choices[0].message.content, raw.headers

    def count(self, *names):
        with self.lock:
            self.counts.update(["requests", *names])
            if self.counts["requests"] % (self.requests // 10) == 0:
                status = Path(f"/proc/{self.pid}/status").read_text()
                self.megabytes.append(round(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024))
            if self.counts["requests"] == self.requests // 2:
                self.workspace.versions.promote(self.workspace.versions.get("v2"))
                self.counts["promotions"] += 1


def main(requests=20_000):
    with ModelServer(respond) as server, TemporaryDirectory() as folder:
        server.requests = deque(maxlen=0)
        settings = {"model": "openai/m", "api_base": server.url, "context_budget": BUDGET}
        workspace = Folder.create(Path(folder), settings, read_guideline(STARTER))
        workspace.versions.add(workspace.policy(read_guideline(STARTER.with_name("plain.md"))), "edit")
        command = [
            sys.executable,
            str(Path(__file__).parents[1] / "cli.py"),
            "-C",
            folder,
            "serve",
            "--port",
            "0",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                soak = Soak(proxy.stdout.readline().split()[-1], proxy.pid, workspace, requests)
                start = time.perf_counter()
                parallel_map(soak.converse, range(requests // TURNS), CLIENTS)
                seconds = time.perf_counter() - start
            finally:
                proxy.terminate()
    print(json.dumps({"lost": 0, "mixed": 0, "stale": 0, **soak.counts}))
    print(f"Resident MB at each tenth: {soak.megabytes}. {requests / seconds:.0f} requests a second.")
    sys.exit(soak.counts["right"] != requests or bool(soak.counts["stale"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
