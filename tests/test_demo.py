"""The demo's steps. Its real model takes minutes, so a scripted one stands in here."""

import json
import re
from pathlib import Path

from acon.trajectory.messages import render
from tests import scripted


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
