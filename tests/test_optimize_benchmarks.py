"""The benchmarks of the optimizer at a tiny size, so that they keep working."""

import json

from benchmarks import gate, gate_logs
from benchmarks.peers.__main__ import main
from tests import scripted, scripted_facts
from tests.scripted import LESSON


def test_a_large_gain_passes_within_its_rollouts():
    ended = gate.trial(1000, 0.4)
    assert ended.accepted
    assert ended.rollouts <= gate.ROLLOUTS


def test_on_logs_a_gain_passes_and_a_loss_does_not():
    for simulation in (gate_logs.ten_logs, gate_logs.weekly):
        assert [simulation(1000, effect) for effect in (0.4, -0.2)] == [True, False]


def respond(request):
    """Stands in for a real model, in whatever role."""
    first = request["messages"][0]["content"]
    if scripted_facts.role_of(request):
        return scripted_facts.respond(request)
    if "Your output fields" in first:
        fields = {"lost": "A value.", "analysis": "A value.", "lesson": LESSON, "lessons": [LESSON]}
        edits = {"accept": [], "edits": [{"feedback": [1], "op": "add", "text": LESSON}]}
        return json.dumps({**fields, **edits, "bullets": [LESSON], "guideline": f"- {LESSON}"})
    return scripted.respond(request) if first.startswith("<transcript>") else f"```\n{LESSON}\n```"


def test_every_peer_learns_from_logs_and_a_second_run_costs_nothing(server, tmp_path, capsys):
    server.respond = respond
    tuning = scripted.write_logs(tmp_path / "tuning.jsonl", 16)
    test = scripted.write_lines(tmp_path / "test.jsonl", map(scripted.log_row, range(100, 104)))
    options = [
        "--tuning",
        tuning,
        "--test",
        test,
        "--work",
        tmp_path,
        "--plot",
        tmp_path / "plot.svg",
        "--json",
    ]
    options += ["--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET]
    assert main(list(map(str, options))) == 0
    curves, calls = json.loads(capsys.readouterr().out), len(server.requests)
    assert {name: curve[-1]["score"] for name, curve in curves.items()} == {
        **dict.fromkeys(["ours", "ACON", "ACE", "GEPA"], 1),
        **dict.fromkeys(["starter", "one-line prompt"], 0),
    }
    assert 0 < curves["ours"][-1]["gate_tokens"] < curves["ours"][-1]["tokens"]
    assert "GEPA" in (tmp_path / "plot.svg").read_text()
    assert main(list(map(str, options))) == 0
    assert (json.loads(capsys.readouterr().out), len(server.requests)) == (curves, calls)
