import shlex
import sys
from pathlib import Path

import pytest

from acon.evidence.pairs import Pair, Side, pair_store
from acon.playbook.deltas import Delta
from acon.playbook.versions import Feedback
from acon.workspace.folder import Folder
from tests.shipping import AWKWARD, adding, learn, measured

LEARNED = "Keep the price of each item."
TYPIST = """
import pathlib, sys
path = pathlib.Path(sys.argv[4])
path.write_text(path.read_text().replace(sys.argv[1], sys.argv[2]))
sys.exit(int(sys.argv[3]))
"""


@pytest.fixture(autouse=True)
def learned(acon, monkeypatch):
    """The id of an entry that v2 learned from a pair."""
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    acon("init", "--model", "openai/m")
    feedback = [
        Feedback(pairs=("p1",), lost="The price was dropped.", lesson="Prices decide refunds."),
        Feedback(pairs=("other",), lost="Something else.", lesson="Unrelated."),
    ]
    version = learn(adding(LEARNED, pairs=("p1", "gone")), feedback=feedback, measurement=measured())
    return next(entry.id for entry in version.playbook.entries if entry.text == LEARNED)


@pytest.fixture
def typing(monkeypatch):
    def set_editor(old, new, status=0):
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", TYPIST, old, new, str(status)]))

    return set_editor


def current():
    return Folder.open(Path()).versions.get()


def test_why_gives_the_reason_the_feedback_and_the_pairs(acon, learned):
    sides = {
        "full": Side(context="", action="refund(12.5)"),
        "compressed": Side(context="", action="refund(0)"),
    }
    pair = Pair(id="p1", task="task-7", evidence="replay", cause="wrong argument", at=4, goal="", **sides)
    pair_store(Folder.open(Path())).put([pair])
    out = acon("why", learned).out
    expected = ["v2: added by optimize", "It was lost.", "Prices decide refunds.", "task-7", "refund(0)"]
    assert all(text in out for text in [*expected, "needs retained", "gone  no longer"])
    assert "Unrelated." not in out
    data = acon("why", learned.partition("-")[2], "--json").json
    assert ([pair["id"] for pair in data["pairs"]], data["missing_pairs"]) == (["p1"], ["gone"])


def test_why_follows_an_entry_through_changes_that_did_and_did_not_ship(acon, learned):
    learn(Delta(op="remove", ids=(learned,), reason="Unused."), promote=False)
    acon("edit", "--set", f"{learned}=Keep the cost of each item.", "-m", "Our word.")
    acon("edit", "--remove", learned)
    data = acon("why", learned, "--json").json
    assert not data["current"]
    assert [(event["version"], event["op"], event["shipped"]) for event in data["history"]] == [
        ("v2", "added", True),
        ("v3", "removed", False),
        ("v4", "changed", True),
        ("v5", "removed", True),
    ]
    assert "[-price-]{+cost+} of each item.\n    why: Our word." in acon("why", learned).out
    assert "There is no entry guide-x" in acon("why", "guide-x", ok=False).err


def test_a_reworded_entry_keeps_its_history_and_is_locked(acon, learned, typing):
    typing(LEARNED, "Keep the exact price of each item.\n- Something quite new!")
    changes = acon("edit", "--json").json["changes"]
    assert [(change["op"], change["id"] == learned) for change in changes] == [
        ("changed", True),
        ("added", False),
    ]
    version = current()
    assert (version.name, version.origin, version.measurement) == ("v3", "edit", None)
    assert version.playbook.find(learned).pairs == ("p1", "gone")
    assert [entry.id for entry in version.playbook.entries if entry.locked] == [c["id"] for c in changes]
    assert not list(Path(".acon").glob("edit*"))


def test_an_editor_that_changes_nothing_makes_no_version(acon, typing):
    assert "set $EDITOR" in acon("edit", ok=False).err
    typing("absent", "")
    assert "Nothing changed" in acon("edit").out
    assert current().name == "v2"


def test_a_rejected_edit_loses_nothing(acon, typing):
    typing("```acon\n", "- Typed with care.\n\n```acon\n{oops\n")
    assert "kept in" in acon("edit", ok=False).err
    typing("{oops\n", "", status=1)
    assert "status 1" in acon("edit", ok=False).err
    typing("absent", "")
    with Folder.open(Path()).writing():
        assert "kept in" in acon("edit", ok=False).err
    assert current().name == "v2"
    assert "Typed with care." in acon("edit").out
    assert current().name == "v3"


def test_emptying_a_section_does_not_leave_its_heading_as_an_entry(acon, typing):
    acon("edit", "--add", "Be kind.", "--section", "Tone")
    typing("- Be kind.", "")
    assert [change["op"] for change in acon("edit", "--json").json["changes"]] == ["removed"]


def test_edits_from_a_script(acon, learned):
    acon("edit", "--add", AWKWARD, "--section", "facts", "--lock", learned)
    locked = [entry for entry in current().playbook.entries if entry.locked]
    assert [(entry.section, entry.text) for entry in locked] == [("Facts", LEARNED), ("Facts", AWKWARD)]
    acon("edit", "--set", f"{learned}=a = b", "--unlock", learned)
    assert (current().playbook.find(learned).text, current().playbook.find(learned).locked) == (
        "a = b",
        False,
    )
    assert "To ship it: acon promote v5" in acon("edit", "--remove", learned, "--no-promote").out
    for mistake in (
        ["--add", " "],
        ["--add", AWKWARD],
        ["--set", learned],
        ["--lock", "x"],
        ["--section", "A"],
    ):
        acon("edit", *mistake, ok=False)
    assert current().name == "v4"


def test_an_edited_export_of_an_old_version_does_not_undo_later_ones(acon):
    Path("g.md").write_text(acon("export").out.replace("price", "cost"))
    learn(adding("Keep dates."))
    data = acon("edit", "--file", "g.md", "--json").json
    assert (data["before"], data["after"], data["current"], len(data["changes"])) == ("v2", "v4", "v3", 1)
