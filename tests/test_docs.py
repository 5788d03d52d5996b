import re
import runpy
from pathlib import Path

import pytest

from acon.cli.app import COMMANDS
from acon.workspace.config import Config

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
