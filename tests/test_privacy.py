"""The whole job, in a child process that is refused every socket but the model's, and every pickle.

Run as a module, this file is that process.
"""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests import scripted
from tests.model_server import ModelServer, Raw

PROVIDER_KEY = "hunter2-of-the-provider"
TOKEN = "ghp_" + "a1B2c3" * 6
PASSWORD = "tr0ub4dor-and-3"
LOGIN = f"Push with {TOKEN}. The password is {PASSWORD}"
SECRETS = re.compile("|".join([PROVIDER_KEY, TOKEN, PASSWORD]))

COLLECT_LIVE = "collect --tasks ../tasks.jsonl --agent tests.test_privacy:agent --json"
JOB = [
    "init --model openai/llama-3-8b --api-base {url} --context-budget 760",
    "collect ../logs.jsonl",
    COLLECT_LIVE,
    COLLECT_LIVE,
    "optimize",
    "report",
    "export -o guideline.md",
    "pairs",
]


def agent(task, chat):
    """Its first tool result holds credentials, and it fails unless the model gives them back unchanged."""
    if task["number"] == 0:
        raise ValueError(LOGIN)
    if chat([{"role": "user", "content": LOGIN}])["content"] != f"{TOKEN} {PASSWORD}":
        raise ValueError("The credentials came back changed.")
    return scripted.agent(task, lambda messages: chat(with_login(messages)))


def with_login(messages):
    first = [
        {**result, "content": result["content"].replace("The parcel", LOGIN, 1)} for result in messages[3:4]
    ]
    return [*messages[:3], *first, *messages[4:]]


def respond(request):
    """It repeats every credential that it is shown, and quotes the provider's key in one refusal."""
    text = json.dumps(request["messages"])
    seen = " ".join(dict.fromkeys(SECRETS.findall(text)))
    if request["messages"][0]["content"] == LOGIN:
        return seen
    if "customer 1." in text:
        return Raw(400, json.dumps({"error": {"message": f"Not with {PROVIDER_KEY}"}}))
    answer = scripted.respond(request)
    return f"{answer} {seen}" if scripted.role_of(request) == "compressor" else answer


@dataclass
class Job:
    workspace: Path
    home: Path
    output: str
    refused: list[str]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("privacy")
    workspace, home = folder / "workspace", folder / "home"
    workspace.mkdir()
    home.mkdir()
    rows = [scripted.log_row(number) for number in range(12)]
    scripted.write_lines(folder / "logs.jsonl", [{**r, "messages": with_login(r["messages"])} for r in rows])
    scripted.write_tasks(folder / "tasks.jsonl", 10)
    environment = {"HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[1]), "PATH": os.defpath}
    with ModelServer(respond) as server:
        ran = subprocess.run(
            [sys.executable, "-m", "tests.test_privacy", str(server.server_port)],
            cwd=workspace,
            env={**environment, "OPENAI_API_KEY": PROVIDER_KEY},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert ran.returncode == 0, ran.stdout
    return Job(workspace, home, ran.stdout, re.findall("^Refused (.*)", ran.stdout, re.MULTILINE))


def test_no_key_or_credential_is_stored_or_shown(job):
    files = {path.name: path.read_bytes() for path in job.workspace.rglob("*") if path.is_file()}
    assert {"journal.sqlite", "pairs.jsonl", "report.html", "guideline.md", "v2.json"} <= files.keys()
    assert [name for name, data in files.items() if SECRETS.search(data.decode("latin-1"))] == []
    assert "Not with [OPENAI_API_KEY]" in job.output and "ValueError: Push with REDACTED" in job.output
    assert not SECRETS.search(job.output)


def test_the_journal_still_gives_an_agent_its_credentials(job):
    assert re.search(r'"reused": [1-9]', job.output)
    assert "came back changed" not in job.output


def test_nothing_is_unpickled_or_cached_in_the_home_folder(job):
    assert [event for event in job.refused if event.startswith("pickle")] == []
    assert list(job.home.iterdir()) == []


def test_only_the_named_endpoint_is_reached(job):
    assert [event for event in job.refused if event.startswith("socket")] == []


def run_job(port):
    def watch(event, arguments):
        if (
            event == "pickle.find_class"
            or (event in ("socket.connect", "socket.sendto") and arguments[1] != ("127.0.0.1", port))
            or (event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] != "127.0.0.1")
        ):
            print(f"\nRefused {event} {arguments}", flush=True)
            raise PermissionError(event)

    sys.addaudithook(watch)
    from acon.cli.app import app

    for command in JOB:
        assert not app(command.format(url=f"http://127.0.0.1:{port}/v1").split(), standalone_mode=False)


if __name__ == "__main__":
    run_job(int(sys.argv[1]))
