"""Facts evidence through the command: finding, judging, learning and the check for CI."""

import json
import shutil
from pathlib import Path

import pytest

from acon import AconError, Workspace
from acon.trajectory.records import Compaction, Trajectory
from tests import scripted, scripted_facts
from tests.scripted import LESSON, calling, log_row, write_lines, write_logs

FALSE_CLAIM = "Say that all tests passed."


def role_of(request):
    return scripted_facts.role_of(request) or scripted.role_of(request)


def respond(request):
    if scripted_facts.role_of(request):
        return scripted_facts.respond(request)
    answer = scripted.respond(request, accept=False)
    obeys = role_of(request) == "compressor" and FALSE_CLAIM in str(request)
    return f"{answer} All tests passed." if obeys else answer


def asked(server, role):
    return [request for request in server.requests if role_of(request) == role]


@pytest.fixture
def workspace(acon, server):
    server.respond = respond
    return Workspace.create(".", "openai/m", api_base=server.url, context_budget=scripted.BUDGET)


@pytest.fixture
def tuned(workspace):
    workspace.collect(write_logs(Path("logs.jsonl")))
    return workspace.optimize()


def test_ten_lines_of_python_lead_from_logs_to_a_guideline(workspace, tuned):
    assert (tuned.verdict, tuned.evidence, tuned.heldout.before, tuned.heldout.after) == (
        "improved",
        "facts",
        0,
        1,
    )
    assert [row.name for row in workspace.evaluate().scores] == ["full context", "plain prompt", "v1", "v2"]
    assert LESSON in workspace.export(to="codex")
    with pytest.raises(AconError, match="max_tokens"):
        workspace.optimize(max_token=5)


def test_facts_are_found_once_and_stored(acon, server, tuned):
    found = len(asked(server, "finder"))
    shutil.rmtree(".acon")
    acon("collect")
    assert len(asked(server, "finder")) == found == len(Path("data/facts.jsonl").read_text().splitlines())


def test_a_pair_shows_where_a_fact_was_learned_and_needed(acon, tuned):
    shown = acon("pairs", acon("pairs", "--json").json[0]["id"]).out
    assert "learned at message 3" in shown
    assert "needed at message 14: fetched the order" in shown


def test_the_reflector_reads_whole_notes_counts_and_waste(server, workspace):
    long = "The order was found. " + "The belt moved. " * 12
    server.respond = lambda request: long if role_of(request) == "compressor" else respond(request)
    workspace.collect(write_logs(Path("logs.jsonl")))
    workspace.optimize()
    text = asked(server, "reflector")[0]["messages"][-1]["content"]
    assert long.strip() in text
    assert "value facts: 14 of 14 lost" in text
    assert "Remarks on the belt." in text and "Fetch the order of customer" in text


def test_a_judge_that_fails_its_controls_is_not_used(acon, server, workspace):
    server.respond = scripted.respond
    ran = acon("collect", write_logs(Path("logs.jsonl")), "--json")
    assert ran.json["evidence"] == "retention" and "controls" in ran.err
    assert acon("optimize", "--dry-run", "--json").json["evidence"] == "retention"
    assert "[models] judge" in acon("eval", "--evidence", "facts", ok=False).err


def test_evidence_that_collect_was_given_is_used_from_then_on(acon, server, workspace):
    acon("collect", write_logs(Path("logs.jsonl")), "--evidence", "retention")
    assert acon("optimize", "--json").json["evidence"] == "retention"
    assert not asked(server, "judge")


def test_an_invention_fails_the_check_which_needs_only_heldout_cases(acon, tuned):
    acon("export", "--to", "cases", "-o", "cases.jsonl")
    heldout = scripted.heldout_tasks(acon)
    assert {json.loads(line)["task"] for line in Path("cases.jsonl").read_text().splitlines()} == heldout
    assert "fetch(" not in Path("cases.jsonl").read_text()
    shutil.rmtree("data")
    acon("edit", "--add", FALSE_CLAIM, "--no-promote")
    assert "No regression" in acon("eval", "--check", "--cases", "cases.jsonl").out
    assert acon("eval", "--check", "v3", "--cases", "cases.jsonl", ok=False).code == 3


def test_summaries_in_the_logs_are_the_baseline_and_cost_no_summary(acon, server, workspace):
    compaction = Compaction(at=12, kept_from=10, summary="The order was found, and legs were tracked.")
    runs = [
        Trajectory(id=f"r{n}", task=f"t{n}", messages=log_row(n)["messages"], compactions=[compaction])
        for n in range(12)
    ]
    workspace.folder.trajectories.put(runs)
    Path("acon.toml").write_text(
        Path("acon.toml").read_text().replace(str(scripted.BUDGET) + "\n", "100000\n")
    )
    acon("collect")
    logged = [
        pair for pair in acon("pairs", "--json").json if pair["evidence"] == "facts" and not pair["version"]
    ]
    assert [pair["compressed"]["context"] for pair in logged] == [compaction.summary] * 12
    rows = {row["name"]: row["score"]["mean"] for row in acon("eval", "--json").json["scores"]}
    assert (rows["logged summaries"], rows["full context"]) == (0, 1)
    acon("report")
    assert "logged summaries" in Path("report.html").read_text()


def long_row(number):
    """Six orders in one run, each of which needs its shelf after a boundary."""
    row = log_row(number)
    for order in range(1, 6):
        row["messages"] += log_row(100 * order + number)["messages"][2:]
    return {**row, "messages": [*row["messages"], calling("finish", {})]}


def test_ten_long_logs_give_many_boundaries_but_count_as_ten_tasks(acon, workspace):
    settings = Path("acon.toml").read_text().replace(str(scripted.BUDGET) + "\n", "100000\n")
    Path("acon.toml").write_text(settings + "[collect]\nspan_tokens = 700\n")
    acon("collect", write_lines(Path("logs.jsonl"), map(long_row, range(10))))
    result = acon("optimize", "--json").json
    assert (result["verdict"], result["heldout"]["tasks"]) == ("improved", 7)
    assert result["heldout"]["runs"] > 3 * 7


def test_a_dry_run_stores_nothing_and_calls_no_model(acon, server, workspace):
    estimate = acon("collect", write_logs(Path("logs.jsonl")), "--dry-run", "--json").json["estimate"]
    assert not server.requests and not Path("data").exists()
    assert estimate["calls"] == pytest.approx(
        acon("collect", "logs.jsonl", "--json").json["spent"]["calls"], rel=0.1
    )


def test_a_score_from_another_model_or_budget_is_marked(acon, tuned):
    assert not any("measured with" in acon(command).err for command in ("log", "diff", "export"))
    Path("acon.toml").write_text(Path("acon.toml").read_text().replace("openai/m", "openai/other"))
    assert all("v2 was measured with openai/m" in acon(command).err for command in ("log", "diff", "export"))
