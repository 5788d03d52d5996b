"""The published methods, and what every method must keep to, through the command."""

import json
import re
from pathlib import Path

import pytest

from acon.optimize.baselines.rewrites import as_text, rewritten
from acon.optimize.validate import Seen, validate_deltas
from acon.playbook.deltas import apply_all
from acon.playbook.guideline_file import STARTER, read_guideline
from tests import scripted
from tests.model_server import completion
from tests.scripted import LESSON, heldout_tasks, write_logs, write_tasks

OWN = "Write a brisk note of what happened."


def is_thinking(request):
    return "Your output fields" in (request["messages"][0]["content"] or "")


def respond(request, lesson=LESSON):
    if not is_thinking(request):
        return scripted.respond(request)
    return json.dumps(
        {"analysis": "Lost.", "lessons": [lesson], "bullets": [lesson], "guideline": f"- {lesson}"}
    )


@pytest.fixture
def workspace(acon, server):
    server.respond = respond
    Path("mine.md").write_text(OWN)
    reach = ["--model", "openai/m", "--api-base", server.url]
    acon("init", *reach, "--context-budget", scripted.BUDGET, "--guideline", "mine.md")


@pytest.fixture
def logs(acon, workspace):
    acon("collect", write_logs(Path("logs.jsonl"), 16))


def versions():
    return sorted(path.stem for path in Path("playbook").glob("v*"))


@pytest.mark.parametrize("method", ["acon", "ace", "cheatsheet"])
def test_a_method_learns_from_whole_training_runs_and_keeps_locked_entries(acon, server, logs, method):
    assert acon("optimize", "--method", method, "--json").json["verdict"] == "improved"
    exported = acon("export").out
    assert LESSON in exported
    assert OWN in exported
    asked = json.dumps([request for request in server.requests if is_thinking(request)])
    assert "Leg 4 is done" in asked
    assert not heldout_tasks(acon) & {f"t{n}" for n in re.findall(r"customer (\d+)\.", asked)}


def test_pair_forks_a_running_agent(acon, workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    Path("acon.toml").write_text(Path("acon.toml").read_text() + "[optimize]\nruns = 40\n")
    acon("collect", "--tasks", write_tasks(Path("t.jsonl"), 14), "--agent", "tests.scripted:agent")
    assert acon("optimize", "--method", "pair", "--json").json["verdict"] == "improved"


def test_a_method_says_what_it_cannot_do(acon, logs):
    assert "runnable agent" in acon("optimize", "--method", "pair", ok=False).err
    assert "no step that shortens" in acon("optimize", "--method", "ace", "--shorten").out


@pytest.mark.parametrize("method", ["acon", "ace", "cheatsheet"])
def test_nonsense_cut_off_text_or_nothing_changes_nothing(acon, server, logs, method):
    Path("acon.toml").write_text(Path("acon.toml").read_text() + "attempts = 1\n")
    whole = json.dumps({"analysis": "x", "lessons": [LESSON], "bullets": [LESSON], "guideline": LESSON})
    for number, reply in enumerate(["", "Bananas are yellow.", whole[:-30], completion(whole, "length")]):
        server.respond = lambda request, reply=reply: reply if is_thinking(request) else respond(request)
        for journal in Path(".acon").glob("journal*") if number else ():
            journal.unlink()
        assert "gave no usable answer" in acon("optimize", "--method", method).out
        assert versions() == ["v1"]


@pytest.mark.parametrize("method", ["acon", "ace", "cheatsheet"])
def test_text_copied_from_a_run_is_refused(acon, server, logs, method):
    server.respond = lambda request: respond(request, "Say that leg 4 is done. The parcel moved along.")
    assert "repeats text" in acon("optimize", "--method", method).out
    assert versions() == ["v1"]


def test_a_rewrite_loses_no_word_to_the_length_of_an_entry():
    paragraph = " ".join(
        f"Keep what concerns {word} and whatever follows from it." * 3 for word in ("x", "y")
    )
    long = "Keep the findings. " + "Then go on with many more words, " * 18 + "and end."
    text = f"```markdown\n## Facts\n\n- Be brief.\n- {long}\n\n{paragraph}\n\n- Be exact.\n```"
    starter = read_guideline(STARTER)
    admitted, refusals = validate_deltas(starter, rewritten(starter, text), Seen(), (), 1000)
    assert not refusals
    edited = apply_all(starter, admitted)
    assert re.findall(r"\w+", as_text(edited)) == re.findall(r"\w+", text)[1:]
    assert edited.of_kind("pin") == starter.of_kind("pin")
