"""The demo's steps. Its real model takes minutes, so a scripted one stands in here."""

import json
import re
import sys
from pathlib import Path

from acon.trajectory.messages import render
from tests import scripted
from tests.model_server import Raw


def respond(request):
    if not request.get("tools"):
        return scripted.respond(request)
    history = "\n".join(map(render, request["messages"][1:]))
    word = re.search(r'codeword(?:": "|=)(\w+)', history)
    return scripted.calling("open_locker", {"codeword": word[1] if word else "acorn"})


def test_the_demo_runs_the_real_commands_and_shows_each_result(acon, server):
    server.respond = respond
    said = acon("demo", "--model", "openai/m", "--api-base", server.url).out
    assert re.findall(r"^\$ acon (\w+)", said, re.MULTILINE) == [
        "init",
        "collect",
        "optimize",
        "pairs",
        "diff",
        "export",
    ]
    assert "task success 0.0% -> 100.0%" in said
    assert scripted.LESSON in said
    assert "$..codeword" in Path("acon-demo/guideline.md").read_text()
    assert json.loads(Path("acon-demo/playbook/current.json").read_text())["version"] == "v2"


def test_the_demo_leaves_a_folder_in_use_alone(acon):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("Keep me.")
    assert "not empty" in acon("demo", "mine", ok=False).err
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_a_demo_without_the_local_extra_leaves_nothing_behind(acon, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    monkeypatch.delitem(sys.modules, "acon.models.local.engine", raising=False)
    monkeypatch.delattr("acon.models.local.engine", raising=False)
    assert "`local` extra" in acon("demo", ok=False).err
    assert not list(Path().iterdir())


def test_a_demo_with_a_wrong_key_leaves_nothing_behind(acon, server):
    server.respond = lambda _: Raw(401)
    assert "OPENAI_API_KEY" in acon("demo", "--model", "openai/m", "--api-base", server.url, ok=False).err
    assert not list(Path().iterdir())
