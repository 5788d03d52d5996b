import os
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from acon.evidence.kinds import describe_measurement
from acon.playbook.deltas import Delta
from acon.playbook.entries import Content
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.report.versions import describe_delta
from tests.shipping import adding, learn, measured

FIRST = read_guideline(STARTER).entries[0]
ACON = Path(sys.executable).with_name("acon")


@pytest.fixture(autouse=True)
def workspace(acon):
    acon("init", "--model", "openai/m")


def rewording(entry_id, text):
    return Delta(op="update", ids=(entry_id,), content=Content(text=text), reason="Clearer.")


def test_diff_shows_what_optimize_just_did_even_if_it_is_not_current(acon):
    entry_id = next(e.id for e in learn(adding("Keep the old price.")).playbook.entries if "price" in e.text)
    removal = Delta(op="remove", ids=(FIRST.id,), reason="Unused.")
    deltas = rewording(entry_id, "Keep the new price."), removal, adding("Keep dates.")
    learn(*deltas, measurement=measured("unproven"), promote=False)
    out = acon("diff").out
    assert out.startswith("v2 -> v3: 3 entries (1 added, 1 removed, 1 changed)")
    assert "Keep the [-old-]{+new+} price.\n    why: Clearer." in out
    assert f"- {FIRST.id}" in out
    assert "needs retained 50.0% -> 75.0% on 20 held-out tasks" in out
    assert "success" not in out
    assert "v3 is unproven and not current" in out


def test_scores_are_shown_only_between_a_version_and_its_parent(acon):
    for text in ("Keep dates.", "Keep totals."):
        learn(adding(text), measurement=measured(evidence="live"))
    assert acon("diff", "v2", "v3", "--json").json["measurement"]["evidence"] == "live"
    for pair in (["v1", "v3"], ["v3", "v2"]):
        assert acon("diff", *pair, "--json").json["measurement"] is None
        assert "No scores" in acon("diff", *pair).out


def test_one_version_is_compared_with_the_current_one(acon):
    assert "no parent" in acon("diff").out
    learn(adding("Keep dates."))
    learn(adding("Keep totals."), promote=False)
    for name, expected in {"v1": "v1 -> v2", "V2": "v1 -> v2", "3": "v2 -> v3"}.items():
        assert acon("diff", name).out.startswith(expected)
    assert "There is no version v9" in acon("diff", "v9", ok=False).err


def test_markdown_keeps_an_entry_as_text_in_its_cell(acon):
    learn(adding("a | b <img src=x> ![i](http://x.test/i) `c` \\| @team\n\n# next"), measurement=measured())
    html = MarkdownIt().enable("table").render(acon("diff", "--format", "markdown").out)
    assert html.count("<td>") == 5
    cell = "a | b &lt;img src=x&gt; ![i](http://x.test/i) `c` \\| @\u2060team<br><br># next"
    assert f"<ins>{cell}</ins>" in html


def test_promote_rolls_forward_and_back(acon):
    learn(adding("Keep dates."), measurement=measured("unproven"), promote=False)
    assert "unproven" in acon("promote", "v2").err
    assert "Keep dates." in acon("show").out
    assert acon("promote", "v1", "--json").json == {"current": "v1", "previous": "v2"}
    acon("promote", "v7", ok=False)
    assert [(row["name"], row["current"]) for row in acon("log", "--json").json] == [
        ("v1", True),
        ("v2", False),
    ]
    _, first, second = acon("log").out.splitlines()
    assert first.startswith("*")
    assert all(word in second for word in ("unproven", "retention", "needs retained"))
    assert acon("show", "v2", "--json").json["current"] is False


def test_promote_repairs_a_pointer_left_in_a_merge_conflict(acon):
    Path("playbook/current.json").write_text("<<<<<<< HEAD\n")
    assert "merge conflict" in acon("show", ok=False).err
    acon("promote", "v1")
    assert "v1 (current)" in acon("show").out


@pytest.mark.parametrize(("text", "message"), [('{"format": 9}', "Upgrade acon"), ("{", "not valid JSON")])
def test_log_names_a_version_that_it_cannot_read(acon, text, message):
    Path("playbook/v2.json").write_text(text)
    error = acon("log", ok=False).err
    assert "v2.json" in error
    assert message in error


def test_a_renamed_version_is_not_taken_for_the_one_it_was(acon):
    Path("playbook/v2.json").write_text(Path("playbook/v1.json").read_text())
    for command in (["log"], ["promote", "v2"]):
        assert "v2.json calls itself v1" in acon(*command, ok=False).err


def test_output_is_utf_8_whatever_the_code_page():
    learn(adding("保留订单号"))
    out = subprocess.check_output([ACON, "diff"], env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "保留订单号" in out.decode()


@pytest.mark.parametrize("command", ["--help", "--version", "log", "show", "diff", "export"])
def test_an_instant_command_imports_nothing_heavy(command):
    ran = subprocess.run([sys.executable, "-X", "importtime", ACON, command], capture_output=True, check=True)
    imported = {line.split()[-1] for line in ran.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & {
        "litellm",
        "dspy",
        "scipy",
        "numpy",
        "aiohttp",
        "ray",
        "rich",
        "jinja2",
        "filelock",
    }


def test_escape_codes_in_an_entry_are_shown_not_obeyed(acon):
    delta = adding("Keep \x1b]0;title\x07 dates.")
    learn(delta)
    for text in (acon("show").out, acon("diff").out, describe_delta(delta)):
        assert "Keep \\x1b]0;title\\x07 dates." in text


def test_a_delta_and_a_measurement_in_words():
    text = describe_delta(rewording(FIRST.id, "Be brief."), read_guideline(STARTER))
    assert text == f"~ update {FIRST.id}\n    was: {FIRST.text}\n    now: Be brief.\n    why: Clearer."
    assert describe_measurement(measured(evidence="live")).startswith(
        "improved: task success 50.0% -> 75.0% on 20 held-out tasks "
        "(+25.0 points, 95% interval +10.0 to +40.0)"
    )


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pro", ["promote"]),
        ("diff --f", ["--format"]),
        ("export --to c", ["claude-code", "codex", "cases"]),
        ("promote v", ["v1"]),
        (f"-C . why {FIRST.id[:-1]}", [FIRST.id]),
    ],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"acon {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = {**os.environ, **words, "_ACON_COMPLETE": "complete_bash"}
    assert subprocess.check_output([ACON], env=environment, text=True).split() == offered
