import json
from pathlib import Path

import pytest

from acon import Workspace
from acon.playbook.guideline_file import HEADER, STARTER, read_guideline
from acon.playbook.presets import FOLDER, presets
from acon.ship.targets import targets
from tests.shipping import adding, learn


def test_every_preset_has_a_record():
    assert set(presets()) == {path.stem for path in FOLDER.glob("*.md")} == {"coding"}


@pytest.mark.parametrize("name", presets())
def test_a_preset_is_an_unedited_export_that_differs_from_the_starter(name):
    exported_hash = HEADER.match((FOLDER / f"{name}.md").read_text())[3]
    assert presets()[name].version.playbook.hash == exported_hash != read_guideline(STARTER).hash


@pytest.mark.parametrize("name", presets())
@pytest.mark.parametrize("target", targets())
def test_a_preset_is_exported_without_a_workspace(acon, name, target):
    ran = acon("export", "--preset", name, "--to", target)
    assert presets()[name].record in ran.err
    assert not list(Path().iterdir())
    acon("init", "--model", "openai/m", "--preset", name)
    if target in ("text", "anthropic", "langchain"):
        assert acon("export", "--to", target).out == ran.out


def test_a_workspace_that_starts_from_a_preset_may_change_it(tmp_path):
    playbook = Workspace.create(tmp_path, "openai/m", preset="coding").versions.get().playbook
    assert playbook.hash == presets()["coding"].version.playbook.hash
    assert not any(entry.locked for entry in playbook.entries)


def test_an_exported_preset_is_replaced_by_a_tuned_version_unless_it_was_changed(acon):
    acon("export", "--preset", "coding", "--to", "claude-code", "-o", "hook.json")
    assert "PreCompact" in json.loads(Path("hook.json").read_text())["hooks"]
    acon("init", "--model", "openai/m")
    learn(adding("Keep totals."))
    acon("export", "--to", "claude-code", "-o", "hook.json")
    refused = acon("export", "--preset", "coding", "--to", "claude-code", "-o", "hook.json", ok=False)
    assert "left as it is" in refused.err
    assert "Keep totals." in Path("hook.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--preset", "code"], "Did you mean 'coding'?"),
        (["export", "v1", "--preset", "coding"], "either a version or --preset"),
        (["export", "--preset", "coding", "--to", "cases"], "a preset has none"),
        (["init", "--model", "openai/m", "--preset", "../starter"], "There is no preset"),
        (["init", "--model", "openai/m", "--preset", "coding", "--guideline", "g.md"], "either --guideline"),
    ],
)
def test_mistakes_are_named_and_write_nothing(acon, arguments, message):
    assert message in acon(*arguments, ok=False).err
    assert not list(Path().iterdir())


def run_that_calls(tool, arguments, result):
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    step = [
        {"role": "user", "content": "Go on. " * 100},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": "Done. " * 100},
    ]
    return {"messages": step * 12}


@pytest.mark.parametrize(
    ("run", "preset"),
    [
        (run_that_calls("bash", {"command": "echo 1 > setup.cfg"}, ""), "coding"),
        (run_that_calls("search", {"query": "tides"}, "The moon pulls the sea."), None),
    ],
)
def test_the_audit_suggests_the_preset_that_fits(acon, run, preset):
    Path("run.json").write_text(json.dumps(run))
    found = acon("audit", "run.json", "--json").json
    assert found["preset"] == preset
    assert found["next"][0].partition(" --preset ")[2] == (preset or "")
