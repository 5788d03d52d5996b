import io
import json
from pathlib import Path

import pytest

from tests.histories import SHAPES, is_valid, opening, steps, text
from tests.model_server import Raw

MASK = ("--context-budget", 1000, "--strategy", "mask")


def write(data, name="run.json"):
    Path(name).write_text(json.dumps(data))
    return name


@pytest.mark.parametrize("shape", SHAPES)
def test_a_bare_list_comes_out_in_its_own_shape(acon, server, shape):
    history = [*opening(shape), *steps(12, shape=shape)]
    model = ("--model", "openai/m", "--api-base", server.url)
    found = acon("compress", write(history), "--context-budget", 1000, *model, "--json").json
    assert found["status"] == "compressed" and found["tokens_after"] <= 1000 < found["tokens_before"]
    assert found["messages"][-2:] == history[-2:] and "A summary of the earlier steps." in found["note"]


def test_a_workspace_gives_the_defaults(acon, server):
    Path("mine.md").write_text("Keep the colours.")
    acon(
        "init",
        "--model",
        "openai/m",
        "--api-base",
        server.url,
        "--context-budget",
        1000,
        "--guideline",
        "mine.md",
    )
    log = write([*opening(), *steps(12)])
    assert "A summary" in text(acon("compress", log).json) and "Keep the colours." in text(server.requests)
    with Path("acon.toml").open("a") as file:
        file.write('[compress]\nstrategy = "mask"\n')
    assert "[Result removed]" in acon("compress", log).out and len(server.requests) == 1


def test_a_log_of_many_runs_on_standard_input(acon, monkeypatch):
    rows = [{"task_id": n, "messages": [*opening(task=f"Task {n}"), *steps(n)]} for n in (2, 12, 3)]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(rows).encode())))
    ran = acon("compress", "-", *MASK)
    assert "Task 12" in ran.out and is_valid(ran.json) and "Of 3 runs" in ran.err
    assert "Task 2" in acon("compress", write(rows), *MASK, "--task", 2).out


def test_a_failed_summary_prints_what_fits_and_exits_with_an_error(acon, server):
    server.respond = lambda request: Raw(400)
    history = [*opening(), *steps(12)]
    model = ("--model", "openai/m", "--api-base", server.url)
    found = acon("compress", write(history), "--context-budget", 1000, *model, "--json", ok=False).json
    assert found["status"] == "failed" and found["tokens_after"] <= 1000
    assert found["messages"][-2:] == history[-2:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run.json", "--strategy", "mask"], "--context-budget"),
        (["run.json", "--context-budget", 9], "--model"),
        (["run.json", "--context-budget", 9, "--strategy", "windows"], "Did you mean 'window'"),
        (["run.json", "--context-budget", 9, "--strategy", "window"], "Raise --context-budget"),
        (["none.json", *MASK], "does not exist"),
    ],
)
def test_mistakes_are_explained(acon, arguments, message):
    write(opening())
    assert message in acon("compress", *arguments, ok=False).err


@pytest.mark.parametrize("status", [400, 401])
def test_a_key_that_the_provider_quotes_is_not_shown(acon, server, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "the-provider-key")
    server.respond = lambda request: Raw(status, '{"error": {"message": "Not for the-provider-key"}}')
    model = ("--model", "openai/m", "--api-base", server.url)
    ran = acon(
        "compress", write([*opening(), *steps(12)]), "--context-budget", 1000, *model, "--json", ok=False
    )
    assert "Not for" in ran.err and "the-provider-key" not in ran.out + ran.err
