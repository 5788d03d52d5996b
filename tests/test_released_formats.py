"""What users have stored must open, whole, in every later release. The fixtures never change."""

import json
import shutil
from pathlib import Path

import pytest

from acon import Compressor
from acon.evidence.pairs import pair_store
from acon.files import stored
from acon.workspace.folder import Folder
from tests import scripted

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


@pytest.fixture
def workspace(acon, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    return Folder(tmp_path)


def test_a_format_1_workspace_opens_whole(workspace):
    def rows(name):
        return [
            {**json.loads(line), "format": 2} for line in (FORMAT_1 / "data" / name).read_text().splitlines()
        ]

    assert list(map(stored, workspace.trajectories)) == rows("trajectories.jsonl")
    assert list(map(stored, pair_store(workspace))) == rows("pairs.jsonl")
    for version in workspace.versions.all():
        assert stored(version) == json.loads((FORMAT_1 / "playbook" / f"{version.name}.json").read_text()) | {
            "format": 2
        }


def test_a_format_1_pair_from_a_search_says_so_as_data(acon, workspace):
    path = Path("data/pairs.jsonl")
    path.write_text(path.read_text().replace('"version": "v1"', '"version": "a draft from v1"', 1))
    first, second, *_ = acon("pairs", "--json").json
    assert [(pair["version"], pair["from_search"]) for pair in (first, second)] == [
        ("v1", True),
        ("v1", False),
    ]


def test_a_format_1_export_may_be_replaced(acon, workspace):
    acon("export", "-o", "guideline.md")
    assert "format=2" in Path("guideline.md").read_text()


def test_commands_work_on_a_format_1_workspace(acon, workspace):
    header, _, body = acon("export").out.partition("\n")
    assert body == (FORMAT_1 / "guideline.md").read_text().partition("\n")[2]
    assert "strategy=summary context_budget=700" in header
    assert "task success" in acon("diff", "v1", "v2").out
    assert acon("pairs", "--json").json
    acon("report", "-o", "report.html")
    assert "full context" in Path("report.html").read_text()
    assert acon("optimize", "--dry-run", "--json").json["evidence"] == "live"


@pytest.mark.parametrize(
    ("name", "command"),
    [("agent", ["optimize", "--dry-run"]), ("eval", ["report"]), ("split", ["pairs"])],
)
def test_a_newer_format_is_refused_whatever_its_keys(acon, workspace, name, command):
    Path(f"data/{name}.json").write_text('{"format": 3, "new": true}')
    assert f"{name}.json has format 3" in acon(*command, ok=False).err


def test_a_format_1_guideline_file_still_runs():
    compressor = Compressor.load(
        FORMAT_1 / "guideline.md", model=lambda _: "The order was found.", context_budget=700
    )
    result = compressor.compress(scripted.log_row(0)["messages"][:-2])
    assert scripted.script(0)[0] in result.note


def test_the_worked_example_opens(acon):
    assert "improved" in acon("-C", ROOT, "diff").out
    assert acon("-C", ROOT, "pairs", "--json").json
