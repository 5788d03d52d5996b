"""`acon eval`, `acon pairs` and `acon report`."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from acon import Workspace
from acon.evidence.evaluator import Evaluator, Outcome, Spend
from acon.evidence.kinds import EVIDENCE, Evidence
from acon.playbook.guideline_file import parse_guideline
from acon.trajectory.records import Trajectory
from acon.workspace.folder import Folder
from tests import scripted
from tests.scripted import LESSON, log_row, write_lines, write_logs, write_tasks

MARKUP = "</pre><script>document.title='owned'</script><img src=x onerror=alert(1)>\x1b[2J[bold]"


@pytest.fixture
def workspace(acon, server):
    """v2 is current, and keeps the shelf that v1 loses."""
    server.respond = scripted.respond
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET)
    folder = Folder(Path())
    policy = folder.policy(parse_guideline(LESSON, "test"))
    folder.versions.promote(folder.versions.add(policy, "edit", parent="v1"))
    return folder


@pytest.fixture
def logs(acon, workspace):
    acon("collect", write_logs(Path("logs.jsonl")))


def by_name(scores):
    return {row["name"]: row for row in scores}


def test_retention_is_compared_with_the_baselines_and_never_called_success(acon, logs):
    found = acon("eval", "--json").json
    means = {row["name"]: row["score"]["mean"] for row in found["scores"]}
    assert means == {"full context": 1, "plain prompt": 0, "v1": 0, "v2": 1}
    assert (found["split"], found["tasks"], by_name(found["scores"])["v2"]["standing"]) == (
        "heldout",
        10,
        "better",
    )
    assert json.loads(Path("data/eval.json").read_text())["format"] == 2
    said = acon("eval").out
    assert "needs retained" in said
    assert said.count("success") == said.count("not task success") == 1


def test_live_results_hold_usage_and_groups(acon, workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    acon("collect", "--tasks", write_tasks(Path("t.jsonl"), 2), "--agent", "tests.scripted:agent")
    found = acon("eval", "v2", "--split", "all", "--repeats", 2, "--by", "size", "--json").json
    full, ours = (by_name(found["scores"])[name] for name in ("full context", "v2"))
    assert (found["evidence"], ours["runs"], ours["pass_k"], ours["steps"], ours["cost"]) == (
        "live",
        4,
        1,
        7,
        None,
    )
    assert ours["peak_tokens"] < full["peak_tokens"]
    assert ours["dependency"] < full["dependency"]
    assert max(found["example"]["v2"]) <= scripted.BUDGET < max(found["example"]["full context"])
    assert [group["value"] for group in found["groups"]] == ["big", "small"]
    assert "Did you mean 'size'" in acon("eval", "--split", "all", "--by", "sise", ok=False).err


def test_check_fails_on_a_regression_only(acon, logs):
    assert "No regression" in acon("eval", "--check").out
    ran = acon("eval", "--check", "v1", ok=False)
    assert (ran.code, "v1 is worse than v2" in ran.out) == (3, True)
    assert not Path("data/eval.json").exists()


def test_check_has_its_own_status_for_too_little_data(acon, workspace):
    acon("collect", write_logs(Path("logs.jsonl"), 5))
    ran = acon("eval", "--check", "v1", ok=False)
    assert (ran.code, "Too little data" in ran.out) == (4, True)


def test_limits_are_hard_and_a_dry_run_is_free(acon, server, logs):
    before = len(server.requests)
    assert "cost unknown" in acon("eval", "--dry-run").out
    assert len(server.requests) == before
    assert "limit of 1 calls" in acon("eval", "--max-calls", 1, ok=False).err
    assert len(server.requests) == before + 1


def test_with_no_evidence_it_says_what_to_collect(acon, workspace):
    assert "acon collect LOG" in acon("eval", ok=False).err
    assert "--tasks" in acon("eval", "--evidence", "live", ok=False).err


class Coins(Evaluator):
    """Evidence whose runs succeed by chance alone."""

    evidence, is_noisy = "coins", True

    def __init__(self, session):
        super().__init__(session)
        self.samples = {f"t{n}": ["0"] for n in range(40)}

    def evaluate(self, policy, task, sample):
        chance = Coins.chance(LESSON in str(policy), int(task[1:]))
        draw = random.Random(f"{Coins.seed} {policy.playbook.hash} {task} {sample}").random()
        return Outcome(error="Down.") if chance is None else Outcome(draw < chance, requests=[1])

    def estimate(self, task, sample):
        return Spend(1, 1)


@pytest.fixture
def regressions(workspace, monkeypatch):
    monkeypatch.setitem(EVIDENCE, "coins", Evidence("tests.test_eval:Coins", "heads", "nothing"))
    runs = (Trajectory(id=f"t{n}", task=f"t{n}", messages=[], fields={"odd": n % 2}) for n in range(40))
    workspace.trajectories.put(runs)

    def run(seed, chance, by=()):
        Coins.seed, Coins.chance = seed, chance
        return Workspace.open().evaluate(evidence="coins", split="all", by=by, check=True).regressions

    return run


def test_noise_is_no_regression(regressions):
    assert sum(bool(regressions(seed, lambda *_: 0.65, ["odd"])) for seed in range(40)) <= 3


def test_an_average_cannot_hide_a_group(regressions):
    [(_, group)] = regressions(0, lambda is_new, number: 0.9 if is_new == number % 2 else 0.3, ["odd"])
    assert group.value == "0"


def test_errors_cannot_hide_a_loss(regressions):
    assert regressions(0, lambda is_new, number: None if is_new and number % 2 else 1)


@pytest.fixture
def hostile(acon, server):
    def respond(request):
        return (
            MARKUP
            if scripted.role_of(request) == "compressor" and "shelf word" not in str(request)
            else scripted.respond(request)
        )

    server.respond = respond
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET)
    rows = [log_row(n, task_id=f"{MARKUP}{n}") for n in range(24)]
    for row in rows:
        row["messages"][1]["content"] += MARKUP
    acon("collect", write_lines(Path("logs.jsonl"), rows))


def test_a_pair_is_shown_side_by_side_with_escape_codes_spelled_out(acon, hostile):
    [first, *_] = acon("pairs", "--json").json
    shown = acon("pairs", first["id"][:6]).out
    assert f"«{first['lost'][0]['value']}»" in shown
    assert any("Full context" in line and "Compressed context" in line for line in shown.splitlines())
    assert "[bold]" in shown
    assert "\x1b" not in shown + acon("pairs").out
    assert "acon pairs" in acon("pairs", "zz", ok=False).err
    assert "Give more" in acon("pairs", "", ok=False).err


@pytest.fixture
def page(acon, hostile):
    acon("optimize")
    acon("eval")
    return Path(acon("report", "--json").json["path"]).resolve()


def test_the_report_holds_charts_diff_and_pairs_and_fetches_nothing(page):
    html = page.read_text()
    assert html.count("<svg") == 2
    assert "Needs retained against peak tokens" in html
    assert "<ins>" in html
    assert any(f"<mark>{scripted.script(n)[0]}</mark>" in html for n in range(24))
    assert not any(part in html for part in ("<script", "<img", "\x1b", "http:", "https:"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_markup_in_the_report_as_text(page, tmp_path):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    shown = subprocess.run(
        [*command, "--dump-dom", page.as_uri()], capture_output=True, timeout=120, check=True
    )
    assert b"<title>acon report</title>" in shown.stdout
    assert b"&lt;script&gt;document.title" in shown.stdout
    assert b"<img" not in shown.stdout


def test_a_new_workspace_has_a_report_that_replaces_only_itself(acon, server):
    acon("init", "--model", "openai/m")
    assert "acon eval" in acon("report").err
    acon("report")
    Path("mine.html").write_text("<p>mine</p>")
    assert "not an acon report" in acon("report", "-o", "mine.html", ok=False).err
    assert Path("mine.html").read_text() == "<p>mine</p>"
