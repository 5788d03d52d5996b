import json

import pytest

from acon.logs.read import read_logs


def read(corpora, name, labels=None):
    return list(read_logs([corpora / name], labels and corpora / labels))


def calls(run):
    return [call for message in run.messages for call in message.get("tool_calls", ())]


def roles(run):
    return "".join(message["role"][0] for message in run.messages)


def lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


COUNTS = [
    ("tau-bench/airline.json", 200, 84, 116),
    ("tau-bench/retail.json", 100, 73, 27),
    ("tau2-bench/gpt-4.1_airline_default_gpt-4.1_1trials.json", 20, 10, 10),
    ("tau2-bench/gpt-4.1_telecom_default_gpt-4.1_1trials.json", 40, 18, 22),
    ("mini-swe-agent", 85, 0, 0),
    ("swe-agent", 2, 0, 0),
    ("claude-code", 9, 0, 0),
    ("claude-code-long", 36, 0, 0),
    ("codex", 4, 0, 0),
    ("pi-openclaw", 4, 0, 0),
    ("harbor-atif", 2, 0, 0),
    ("openai-chat", 2, 0, 0),
    ("openai-responses", 10, 5, 5),
    ("anthropic-messages", 58, 56, 2),
    ("langchain", 2, 0, 0),
    ("otel", 11, 0, 0),
]


@pytest.mark.parametrize(("name", "runs", "succeeded", "failed"), COUNTS)
def test_counts(corpora, name, runs, succeeded, failed):
    found = read(corpora, name)
    assert len(found) == runs
    assert (sum(run.succeeded for run in found), sum(run.failed for run in found)) == (succeeded, failed)


def test_every_run_has_its_own_id_and_the_chat_shape(corpora):
    reading = read_logs([corpora / name for name, *_ in COUNTS])
    runs = list(reading)
    assert len({run.id for run in runs}) == len(runs) == sum(count for _, count, *_ in COUNTS)
    partial = [entry.reason for entry in reading.skipped if entry.reason.startswith("in part")]
    assert all(reason.endswith("a branch that the user went back from") for reason in partial)
    for run in runs:
        waiting = []
        for message in run.messages:
            assert isinstance(message["content"], str)
            assert set(message) <= {"role", "content", "tool_calls", "tool_call_id", "name"}
            if message["role"] == "assistant":
                waiting = [call["id"] for call in message.get("tool_calls", ())]
            elif message["role"] == "tool":
                waiting.remove(message["tool_call_id"])


def test_tau_bench_keeps_every_message_and_no_gold_answer(corpora):
    rows = json.loads((corpora / "tau-bench/airline.json").read_text())
    runs = read(corpora, "tau-bench/airline.json")
    assert len({run.task for run in runs}) == 50
    for row, run in zip(rows, runs, strict=True):
        assert [m["content"] or "" for m in row["traj"]] == [m["content"] for m in run.messages]
        assert json.dumps(row["info"]["task"]["instruction"])[1:80] not in run.model_dump_json()


def test_tau2_has_the_policy_and_none_of_the_users_calls(corpora):
    name = "tau2-bench/gpt-4.1_telecom_default_gpt-4.1_1trials.json"
    for logged, run in zip(
        json.loads((corpora / name).read_text())["simulations"], read(corpora, name), strict=True
    ):
        own = [m["content"] for m in logged["messages"] if m.get("requestor") == "assistant"]
        assert [m["content"] for m in run.messages if m["role"] == "tool"] == own
        assert len(calls(run)) == len(own)
        assert "Telecom Agent Policy" in run.messages[0]["content"]


def test_mini_swe_agent_takes_its_outcomes_from_labels(corpora):
    reading = read_logs([corpora / "mini-swe-agent"], corpora / "mini-swe-agent/results_summary.json")
    runs = list(reading)
    assert (sum(run.succeeded for run in runs), sum(run.failed for run in runs)) == (41, 44)
    assert len(reading.unmatched_labels) == 500 - 85
    for run in runs:
        logged = json.loads((corpora / f"mini-swe-agent/trajs/{run.task}.traj.json").read_text())
        assert len(run.messages) == len(logged["messages"])


def test_swe_agent_leaves_out_the_demonstration(corpora):
    new, old = read(corpora, "swe-agent")
    assert (len(new.messages), len(calls(new)), len(old.messages)) == (46, 22, 25)
    assert "Here is a demonstration" not in old.model_dump_json()


@pytest.mark.parametrize(("name", "count"), [("258c7280", 186), ("8463c716", 177)])
def test_claude_code_joins_replies_and_finds_the_compaction(corpora, name, count):
    [path] = (corpora / "claude-code").glob(f"{name}*.jsonl")
    [run] = read_logs([path])
    replies = {line["message"]["id"] for line in lines(path) if line["type"] == "assistant"}
    assert (len(calls(run)), roles(run).count("t"), roles(run).count("a")) == (count, count, len(replies))
    [compaction] = run.compactions
    assert compaction.summary.startswith("This session is being continued")
    assert all(compaction.summary not in message["content"] for message in run.messages)


def test_codex_reads_each_item_once(corpora):
    for path in sorted((corpora / "codex").glob("*.jsonl")):
        [run] = read_logs([path])
        items = [line["payload"] for line in lines(path) if line["type"] == "response_item"]
        assert len(calls(run)) + roles(run).count("t") == sum("call_id" in item for item in items)
        assert roles(run).count("u") == sum(item.get("role") == "user" for item in items)
        assert [c.summary for c in run.compactions] == ([None] if path.name.startswith("019d") else [])


def test_pi_finds_the_kept_tail_by_index_and_by_id(corpora):
    old, new, _, openclaw = read(corpora, "pi-openclaw")
    entries = lines(corpora / "pi-openclaw/before-compaction.jsonl")
    kept = [entries[e["firstKeptEntryIndex"]]["message"] for e in entries if e["type"] == "compaction"]
    assert [old.messages[c.kept_from]["content"] for c in old.compactions] == [
        m["content"][0]["text"] for m in kept
    ]
    assert len(kept) == 2
    assert [(c.kept_from, c.at) for c in new.compactions] == [(1, 2)]
    assert "New session started" not in openclaw.model_dump_json()


def test_harbor_joins_a_run_from_its_files(corpora):
    linear, nested = read(corpora, "harbor-atif")
    assert (roles(linear), roles(nested)) == ("u" + "au" * 7, "u" + "at" * 7)
    for run in (linear, nested):
        [compaction] = run.compactions
        assert compaction.at == 7
        assert compaction.summary.count("You are picking up work") == 1
        assert compaction.summary.count("Here are the answers the other agent") == 1


def test_requests_and_spans_end_with_the_last_reply(corpora):
    assert roles(read(corpora, "openai-chat")[1]) == "su" + "at" * 5 + "a"
    assert [roles(run) for run in read(corpora, "langchain")] == ["uata", "uuata"]
    assert [roles(run) for run in read(corpora, "otel/helm.json")] == ["suata"]
    assert [roles(run) for run in read(corpora, "otel/pydantic_ai_live_spans.json")] == ["suata"]
    inference = read(corpora, "otel/openai_agents_openinference_live_spans.json")
    assert [roles(run) for run in inference] == ["suattata", "suata"]
