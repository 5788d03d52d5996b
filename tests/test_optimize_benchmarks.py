"""The benchmarks at a tiny size, so that they keep working and keep counting fairly."""

import json
import re
from dataclasses import replace

import pytest

from acon.demo.courier import WORDS
from acon.trajectory.messages import render
from benchmarks import gate
from benchmarks.peers.__main__ import UNFINISHED, main
from benchmarks.peers.entrants import ENTRANTS, enter
from benchmarks.peers.settings import SETTINGS, simulation
from tests.scripted import calling

LESSON = "Keep the word that opens things."
TINY = replace(SETTINGS["simulation"].size, tasks=12, test_tasks=4, tokens=250_000, passes=1)


def test_the_null_test_keeps_to_its_rollouts():
    ended = gate.trial(1000, 0.4)
    assert ended.accepted
    assert ended.rollouts <= gate.ROLLOUTS


@pytest.mark.parametrize("name", ["ACON", "ACE", "Cheatsheet", "PAIR"])
def test_each_peer_learns_within_its_budget(name):
    steps = enter(ENTRANTS[name], simulation(TINY, 1000).learn, 2 * TINY.tokens, 1)
    assert steps[-1].playbook.hash != steps[0].playbook.hash
    assert steps[-1].tokens <= 2 * TINY.tokens + 20_000


def respond(request):
    """Stands in for a real model, in whatever role."""
    if "Your output fields" in request["messages"][0]["content"]:
        fields = {"lost": "A value.", "analysis": "A value.", "lesson": LESSON, "lessons": [LESSON]}
        edits = {"accept": [1, 2, 3], "edits": [{"feedback": [1], "op": "add", "text": LESSON}]}
        return json.dumps({**fields, **edits, "bullets": [LESSON], "guideline": f"- {LESSON}"})
    text = "\n".join(map(render, request["messages"]))
    word = next(iter(re.findall("|".join(WORDS), text)), "none")
    if request.get("tools"):
        return calling("open_locker", {"codeword": word})
    if "<transcript>" in text:
        return f"The codeword is {word}." if LESSON in text else "Some look-ups were made."
    return f"```\n{LESSON}\n```"


def test_a_stopped_run_goes_on_to_the_same_figures(server, tmp_path, capsys, monkeypatch):
    server.respond = respond
    (doc := tmp_path / "page.md").write_text("Before\n<!-- live -->\nNot run.\n<!-- end -->\nAfter\n")
    size = ["--tasks", "12", "--test-tasks", "2", "--model", "openai/m", "--api-base", server.url, "--json"]
    assert main(["live", *size, "--work", str(tmp_path / "whole")]) == 0
    whole, calls = json.loads(capsys.readouterr().out), len(server.requests)
    assert all(whole["rows"][name]["score"] > whole["rows"]["starter"]["score"] for name in ENTRANTS)

    monkeypatch.setattr("benchmarks.peers.__main__.monotonic", lambda: len(server.requests))
    parts = ["live", *size, "--work", str(tmp_path / "parts"), "--doc", str(doc)]
    assert main([*parts, "--minutes", "1"]) == UNFINISHED
    assert main(parts) == 0
    assert json.loads(capsys.readouterr().out) == whole
    assert len(server.requests) == 2 * calls
    assert re.fullmatch(r"Before\n.*\| GEPA \|.*peers-live.svg.*After\n", doc.read_text(), re.DOTALL)
    assert "GEPA" in (tmp_path / "peers-live.svg").read_text()


def test_the_logs_setting_leaves_out_what_needs_an_agent(server, corpora, capsys):
    server.respond = respond
    size = ["--tasks", "4", "--test-tasks", "2", "--tokens", "15000", "--corpora", str(corpora)]
    assert main(["logs", *size, "--model", "openai/m", "--api-base", server.url, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert "PAIR" not in rows
    assert rows["full context"]["score"] == 1 > rows["starter"]["score"]
