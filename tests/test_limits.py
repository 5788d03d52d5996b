"""The limits in docs/formats.md, each tried under a cap on memory. Those of logs are in test_logs.py."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")

CAPPED = "import resource; resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)\n"
COMMAND = "from acon.cli.app import main; main()"
TASKS = "import pathlib, acon.logs.tasks as tasks; tasks.read_tasks(pathlib.Path('tasks'))"
# For each file, the code and arguments that read it.
READERS = {
    "acon.toml": [COMMAND, "report"],
    "guideline": [COMMAND, "edit", "--file", "guideline"],
    "labels": [COMMAND, "audit", "-", "--labels", "labels"],
    "tasks": [TASKS],
    "playbook/v1.json": [COMMAND, "log"],
    "data/pairs.jsonl": [COMMAND, "pairs"],
}


@pytest.fixture(autouse=True)
def workspace(acon):
    acon("init", "--model", "openai/m")
    Path("data").mkdir()


def refusal(name):
    code, *arguments = READERS[name]
    ran = subprocess.run(
        [sys.executable, "-c", CAPPED + code, *arguments],
        input="",
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 1
    assert f"Error: {name}" in ran.stderr.splitlines()[-1]
    return ran.stderr


@pytest.mark.parametrize("name", [name for name in READERS if not name.startswith("data")])
def test_a_file_that_is_too_large(name):
    with Path(name).open("wb") as file:
        file.truncate(10**9)
    assert "larger than the limit" in refusal(name)


@pytest.mark.parametrize(
    ("name", "start", "filler", "count", "end", "message"),
    [
        ("acon.toml", "a = ", "[", 100_000, "", "nested"),
        ("acon.toml", "a", ".a", 400_000, " = 1", "nested"),
        ("acon.toml", "a = " + "[" * 150, "]", 150, "", "nested"),
        ("guideline", "```acon\n", "[", 900_000, "\n```", "line 2"),
        ("guideline", "", "- a\n", 200_000, "", "20,000 lines"),
        ("labels", "", "[", 100_000, "", "nested"),
        ("labels", "[", "[],", 15_000_000, "[]]", "objects and arrays"),
        ("labels", "id,success\n", "a,1\n", 10_000_000, "", "500,000 labels"),
        ("labels", '{"resolved_ids": [', "1,", 5_000_000, "1]}", "500,000 labels"),
        ("tasks", '{"id": 1, "a": ', "[", 100_000, "", "nested"),
        ("tasks", '{"id": 1, "a": [', "[],", 15_000_000, "[]]}", "objects and arrays"),
        ("playbook/v1.json", "", "[", 100_000, "", "nested"),
        ("playbook/v1.json", "[", "[],", 6_000_000, "[]]", "objects and arrays"),
        ("data/pairs.jsonl", "", "[", 100_000, "", "nested"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_file_that_would_grow_once_parsed(name, start, filler, count, end, message):
    Path(name).write_text(start + filler * count + end)
    assert message in refusal(name)
