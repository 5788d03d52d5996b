import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acon.audit.usage import usage_of
from acon.trajectory.messages import observations, tool_call
from acon.trajectory.records import Compaction, Trajectory
from acon.trajectory.tokens import count_request, count_text

FILE = "\n".join(f"a line of the module, number {number}" for number in range(40))
HOSTILE = "<script>document.title='ran'</script><img src=x>\x1b[2J\x1b]0;x\x07"


def step(tool, arguments, result):
    return [
        {"role": "assistant", "content": "", "tool_calls": [tool_call("c", tool, arguments)]},
        {
            "role": "tool",
            "tool_call_id": "c",
            "content": result if isinstance(result, str) else json.dumps(result),
        },
    ]


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def order_run(number, **more):
    order = {"id": f"A-77{number}", "etag": f"zq{number}" * 20, "open": True}
    messages = [{"role": "user", "content": "Ship my order."}, *step("lookup", {}, order)]
    for page in range(8):
        messages += step("read", {"page": page}, f"{page} {FILE}")
    return {"task_id": number, "messages": messages + step("ship", {"order": order["id"]}, "ok"), **more}


def compacted_run(tool="cat", summary="The ticket is OPS-4411."):
    before = [
        {"role": "user", "content": "Fix it."},
        *step("find", {}, "lib/wire/frames.py, for OPS-4411"),
        *step(tool, {"path": "lib/wire/frames.py"}, FILE),
        *step("migrate", {"to": "head"}, "done"),
    ]
    numbered = "\n".join(f"{n:>5}\t{line}" for n, line in enumerate(FILE.split("\n")))
    after = [
        *step(tool, {"path": "lib/wire/frames.py", "numbers": True}, numbered),
        *step(tool, {"path": "lib/wire/frames.py", "numbers": True}, numbered),
        *step(tool, {"path": "new"}, FILE.replace("module", "other one")),
        *step("migrate", {"to": "head"}, "nothing to do"),
        *step("close", {"ticket": "OPS-4411"}, "ok"),
    ]
    compactions = [{"at": len(before), "kept_from": len(before), "summary": summary}]
    return {"format": 1, "id": "r", "task": tool, "messages": before + after, "compactions": compactions}


def test_counts_fields_and_savings(acon, tmp_path):
    write(tmp_path / "a.jsonl", order_run(1, reward=1), order_run(2, reward=0, compressed=True), order_run(3))
    (tmp_path / "notes.txt").write_text("Not a log")
    found = acon("audit", ".", "--context-budget", 1500, "--json").json
    keys = ("trajectories", "succeeded", "failed", "unlabelled", "tool_calls", "compactions")
    assert [found[key] for key in keys] == [3, 1, 1, 1, 30, 0]
    assert [entry["path"] for entry in found["skipped"]] == ["notes.txt"]
    assert [(row["source"], row["path"], row["needs"]) for row in found["needed"]] == [("lookup", "$.id", 3)]
    assert [(row["tool"], row["path"]) for row in found["unused"]] == [("lookup", "$.etag")]
    assert found["parts"][0]["tool"] == "read"
    assert 0 < found["savings"]["projection"] < found["savings"]["masking"] < found["tokens_sent"]
    assert "Succeeded: 1 of 1 with full context, 0 of 1 compressed." in acon("audit", ".").out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "notes.txt"]


def test_the_budget_suits_the_runs_and_the_next_command_uses_it(acon, tmp_path):
    found = acon("audit", write(tmp_path / "my logs.jsonl", order_run(1)).name, "--json").json
    assert found["boundaries"]
    assert found["context_budget"] < found["peak"]["largest"] < 8000
    assert found["next"][:2] == [
        f"acon init --model MODEL --context-budget {found['context_budget']}",
        "acon collect 'my logs.jsonl'",
    ]


def test_labels_beside_the_logs_are_pointed_out(acon, tmp_path):
    write(tmp_path / "a.jsonl", order_run(1))
    (tmp_path / "results.csv").write_text("id,passed\n1,yes\n9,no\n")
    assert "acon audit . --labels results.csv" in acon("audit", ".").out
    out = acon("audit", ".", "--labels", "results.csv").out
    assert "1 succeeded" in out
    assert "1 label matched nothing: 9." in out


def test_what_a_real_compaction_lost_and_what_was_repeated(acon, tmp_path):
    [one] = acon("audit", write(tmp_path / "a.jsonl", compacted_run()), "--json").json["real_compactions"]
    assert (one["reused"], one["lost"]) == (2, ["lib/wire/frames.py"])
    assert [(r["kind"], r["target"]) for r in one["repeats"]] == [
        ("fetched again", "lib/wire/frames.py"),
        ("redone", "head"),
    ]


def test_nothing_is_called_lost_where_the_summary_is_unknown(acon, tmp_path):
    out = acon("audit", write(tmp_path / "a.jsonl", compacted_run(summary=None))).out
    assert "The log does not hold the summary." in out
    assert "lacks" not in out


@pytest.mark.parametrize(("name", "count"), [("claude-code", 2), ("pi-openclaw/before-compaction.jsonl", 2)])
def test_real_compactions_were_followed_by_fetching_again(acon, corpora, name, count):
    found = acon("audit", corpora / name, "--json").json
    assert found["compactions"] == count
    for one in found["real_compactions"]:
        assert any(r["kind"] == "fetched again" and r["tool"].lower() == "read" for r in one["repeats"])


@given(st.lists(st.sampled_from(["system", "user", "assistant"]), min_size=1, max_size=12), st.data())
def test_tokens_sent_are_the_sum_of_the_requests(roles, data):
    messages = [{"role": role, "content": "word " * number} for number, role in enumerate(roles)]
    at = data.draw(st.integers(0, len(roles)))
    cut = Compaction(at=at, kept_from=data.draw(st.integers(0, at)), summary="So far")
    run = Trajectory(id="", task="", messages=messages, tools=[{"name": "t"}], compactions=[cut])
    expected = []
    for position in (i for i, role in enumerate(roles) if role == "assistant"):
        kept = [
            m
            for i, m in enumerate(messages[:position])
            if position < at or i >= cut.kept_from or roles[i] == "system"
        ]
        expected.append(count_request(kept, run.tools) + count_text(cut.summary) * (position >= at))
    usage = usage_of(run, list(observations(messages)))
    assert (usage.requests, usage.sent.total()) == (expected, sum(expected))


def test_a_run_with_no_reply_is_audited(acon, tmp_path):
    log = write(tmp_path / "a.jsonl", [{"role": "user", "content": "Hello"}])
    assert "1 trajectory" in acon("audit", log, "--html", "a.html").out


def test_no_log_is_an_error_and_no_log_is_overwritten(acon, tmp_path):
    assert "No trajectory" in acon("audit", ".", ok=False).err
    log = write(tmp_path / "a.jsonl", order_run(1))
    assert "not a page" in acon("audit", ".", "--html", log, ok=False).err


@pytest.fixture
def hostile(acon, tmp_path):
    write(tmp_path / "<b>\x1b[1m.jsonl", compacted_run(HOSTILE, HOSTILE))
    (tmp_path / "<i>\x1b[2J").write_text("No log")
    return acon("audit", ".", "--html", "audit.html")


def test_markup_and_escape_codes_stay_text(hostile, tmp_path):
    page = (tmp_path / "audit.html").read_text()
    assert "<script>" in hostile.out
    assert "&lt;script&gt;" in page
    assert not any(code in text for code in "\x1b\x07" for text in (hostile.out, page))
    assert not any(markup in page for markup in ("<script", "<img", "<i>", "://"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_the_markup_as_text(hostile, tmp_path):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    page = (tmp_path / "audit.html").as_uri()
    dom = subprocess.run(
        [*command, "--dump-dom", page], capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert "<title>acon audit</title>" in dom
    assert "&lt;script&gt;document.title" in dom
    assert "<img" not in dom
