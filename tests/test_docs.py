import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

from acon import Workspace
from acon.cli.app import COMMANDS
from acon.evidence.kinds import EVIDENCE, Evidence
from acon.workspace.config import Config
from tests import scripted

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "docs" / "generate_cli.py"))["reference"]()
    assert (ROOT / "docs" / "cli.md").read_text() == generated


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(acon, command):
    assert f"acon {command}" in acon(command, "--help").out.partition("Examples:")[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    schema = Config.model_json_schema()
    names = {name for table in (schema, *schema["$defs"].values()) for name in table.get("properties", ())}
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in names if not re.search(rf"`\[?{name}\b", text)] == []


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_python_page_runs(sample_logs):
    exec("".join(python_blocks("python.md")), names := {"MODEL": "openai/m", "BUDGET": scripted.BUDGET})
    assert names["result"].verdict == "improved" and "shelf" in names["text"]


def test_the_example_of_an_evaluator_is_one_file_and_one_line(acon, server, monkeypatch):
    file, line = [block for block in python_blocks("extending.md") if "Brevity" in block]
    monkeypatch.setitem(sys.modules, "acon.evidence.brevity", module := ModuleType("brevity"))
    exec(file, vars(module))
    monkeypatch.setitem(EVIDENCE, *eval(f"{{{line}}}", {"Evidence": Evidence}).popitem())
    server.respond = scripted.respond
    Workspace.create(".", "openai/m", api_base=server.url, context_budget=scripted.BUDGET)
    acon("collect", scripted.write_logs(Path("logs.jsonl")), "--evidence", "brevity")
    assert "improved: brief retention" in acon("optimize").out
