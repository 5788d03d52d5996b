import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acon.errors import AconError
from acon.files import stored
from acon.logs.read import read_logs
from acon.trajectory.messages import tool_call


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def step(number):
    call = tool_call(f"call_x{number}", "look", {"n": number})
    return [
        {**reply(""), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f"saw {number}"},
    ]


CHAT = [user("Ship my order."), *step(1), reply("Done.")]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def texts(run):
    return [message["content"] for message in run.messages]


@pytest.fixture
def read(tmp_path):
    return lambda *rows: list(read_logs([write(tmp_path / "log.jsonl", rows)]))


def claude(uuid, parent, kind, content, **more):
    message = {"role": kind, "content": content, "id": more.pop("id", uuid)}
    return {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "type": kind, "message": message, **more}


def pi(name, parent, role, text):
    content = [{"type": "text", "text": text}]
    return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": content}}


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


SESSION = [
    claude("1", None, "user", "Fix it"),
    claude("2", "1", "assistant", "Fixed"),
    claude("3", "2", "user", "Thanks"),
]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"task_id": 7, "reward": 1, "compressed": True}, ("7", 1, True)),
        ({"id": "a", "trial": 0, "success": False, "compressed": "false"}, ("a", 0, False)),
        ({"taskId": "a", "id": "run-9", "passed": "yes", "condition": "compressed"}, ("a", 1, True)),
        ({"instance_id": "a", "resolved": True, "mode": "full"}, ("a", 1, False)),
        ({"task": "a", "score": 3, "max_score": 4, "full_context": False}, ("a", 0.75, True)),
        ({"metadata": {"task_id": "a", "reward": 0.5, "compression": "none"}}, ("a", 0.5, False)),
        ({"task_id": 0, "reward": 70, "max_reward": 100}, ("0", 0.7, False)),
        ({"task_id": 0, "score": "4/5", "result": 42}, ("0", 0.8, False)),
        ({"task_id": 0, "result": 42}, ("0", None, False)),
    ],
)
def test_rows_are_read_in_the_usual_spellings(read, row, expected):
    [run] = read({**row, "messages": CHAT})
    assert (run.task, run.reward, run.compressed) == expected


def test_the_same_conversation_in_every_shape(read):
    use = {"type": "tool_use", "id": "call_x1", "name": "look", "input": {"n": 1}}
    result = {"type": "tool_result", "tool_use_id": "call_x1", "content": [{"type": "text", "text": "saw 1"}]}
    call = {"type": "function_call", "call_id": "call_x1", "name": "look", "arguments": '{"n": 1}'}
    output = {"type": "function_call_output", "call_id": "call_x1", "output": "saw 1"}
    chain = [
        {"type": "human", "data": {"content": "Ship my order."}},
        {"type": "ai", "content": [use], "tool_calls": [{"id": "call_x1", "name": "look", "args": {"n": 1}}]},
        {"lc": 1, "id": ["ToolMessage"], "kwargs": {"content": "saw 1", "tool_call_id": "call_x1"}},
        {"type": "ai", "content": "Done."},
    ]
    shapes = {
        "anthropic-messages": [{"messages": [CHAT[0], reply([use]), user([result]), CHAT[3]]}],
        "openai-responses": [{"input": [CHAT[0], call, output], "response": {"output": [CHAT[3]]}}],
        "langchain": [chain],
        "openai-chat": CHAT,
    }
    for source, rows in shapes.items():
        [run] = read(*rows)
        assert (run.source, run.messages) == (source, CHAT)


def test_ids_differ_between_trials_kinds_and_benchmarks(read):
    row = {"task_id": 0, "messages": CHAT, "reward": 1}
    others = [
        {"compressed": True},
        {"trial": 1},
        {"reward": 0},
        {"messages": [user("Book a flight."), reply("No.")]},
    ]
    assert len({read(row | other)[0].id for other in [{}, *others]}) == 5
    assert len({run.id for run in read(row, row, {"messages": CHAT}, {"messages": CHAT})}) == 4


def test_reruns_without_a_task_id_share_a_task(read):
    first, second, other = read(CHAT, [CHAT[0], reply("No.")], [user("Book a flight."), reply("No.")])
    assert first.task == second.task != other.task


@pytest.mark.parametrize("rows", [SESSION, CHAT])
def test_an_id_survives_moving_packing_piping_and_growth(tmp_path, monkeypatch, rows):
    [early] = read_logs([write(tmp_path / "a.jsonl", rows[:2])])
    data = write(tmp_path / "b.jsonl", rows).read_bytes()
    (tmp_path / "c.gz").write_bytes(gzip.compress(data))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    later = [
        run for path in (tmp_path / "b.jsonl", tmp_path / "c.gz", Path("-")) for run in read_logs([path])
    ]
    assert later[0] == later[1] == later[2]
    assert (later[0].id, len(later[0].messages)) == (early.id, len(rows))


def test_a_copy_is_named_and_read_once(tmp_path):
    reading = read_logs(
        [write(tmp_path / "a.jsonl", SESSION), write(tmp_path / "b.jsonl", SESSION), tmp_path]
    )
    assert len(list(reading)) == 1
    assert reading.skipped == [(str(tmp_path / "b.jsonl"), "repeats a run that was already read")]


def test_stored_trajectories_read_back_unchanged(read):
    [run] = read(*SESSION, claude("4", "3", "user", "Summary", isCompactSummary=True))
    assert run.compactions
    assert read(stored(run)) == [run]


def logged_call(messages, answer):
    return {
        "id": f"req-{len(messages)}-{len(str(answer))}",
        "request": {"messages": messages},
        "response": {"choices": [{"message": answer}]},
    }


def test_a_request_log_is_joined_into_runs(read):
    other = [CHAT[0], *step(2), reply("Failed.")]
    calls = [logged_call(run[:at], run[at]) | {"success": True} for at in (1, 3) for run in (CHAT, other)]
    assert [run.messages for run in read(*calls)] == [CHAT, other]


def test_a_rewritten_history_in_a_request_log_is_a_compaction(read):
    whole = [CHAT[0], *step(1), *step(2), *step(3), *step(4), reply("Done.")]
    calls = [logged_call(whole[:at], whole[at]) for at in (1, 3, 5)]
    calls += [logged_call([user("So far: 1, 2"), *whole[5:at]], whole[at]) for at in (7, 9)]
    [run] = read(*calls)
    assert run.messages == whole
    assert [(c.kept_from, c.at, c.summary) for c in run.compactions] == [(5, 7, "So far: 1, 2")]


def test_responses_are_joined_by_the_previous_response_id(read):
    first = {"model": "m", "input": "Hi", "response": {"id": "r1", "output": [reply("Hello")]}}
    second = {
        "model": "m",
        "input": "Bye",
        "previous_response_id": "r1",
        "response": {"output": [reply("Bye!")]},
    }
    assert [texts(run) for run in read(first, second)] == [["Hi", "Hello", "Bye", "Bye!"]]


def test_flattened_indices_sort_as_numbers(read):
    attributes = {f"llm.input_messages.{i}.message.content": str(i) for i in sorted(range(12), key=str)}
    attributes |= {f"llm.input_messages.{i}.message.role": "user" for i in range(12)}
    assert texts(read({"trace_id": "t", "attributes": attributes})[0]) == [str(i) for i in range(12)]


def test_a_branch_that_was_gone_back_from_is_left_out(read):
    wrong = [claude("4", "3", "assistant", "Welcome"), claude("5", "2", "user", "Undo it")]
    assert texts(read(*SESSION, *wrong)[0]) == ["Fix it", "Fixed", "Undo it"]
    tree = [pi("a", None, "user", "A"), pi("b", "a", "assistant", "B"), pi("c", "a", "assistant", "C")]
    assert texts(read({"type": "session", "id": "s"}, *tree)[0]) == ["A", "C"]
    items = [codex("response_item", **message) for message in (user("A"), reply("B"), user("C"), reply("D"))]
    assert texts(read(*items, codex("event_msg", type="thread_rolled_back", num_turns=1))[0]) == ["A", "B"]


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "sessionId": "s", "content": content}


WORKING = [SESSION[0], claude("2", "1", "assistant", [{"type": "tool_use", "id": "c", "name": "run"}])]
RESULT = claude("3", "2", "user", [{"type": "tool_result", "tool_use_id": "c", "content": "ran"}])
TYPED = [queue("enqueue", "Not main!"), queue("remove")]
ATTACHMENT = {"type": "queued_command", "prompt": "Not main!"}


@pytest.mark.parametrize(
    "middle",
    [
        [*TYPED, RESULT],
        [RESULT, *TYPED],
        [queue("enqueue", "Oops"), queue("popAll", "Oops"), *TYPED, RESULT],
        [*TYPED, RESULT, {"uuid": "4", "parentUuid": "3", "sessionId": "s", "attachment": ATTACHMENT}],
        [TYPED[0], RESULT, queue("dequeue"), claude("4", "3", "user", "Not main!")],
    ],
)
def test_what_the_user_types_mid_turn_comes_once_and_after_the_results(read, middle):
    last = next(row["uuid"] for row in reversed(middle) if "uuid" in row)
    [run] = read(*WORKING, *middle, claude("5", last, "assistant", "Understood"))
    assert texts(run) == ["Fix it", "", "ran", "Not main!", "Understood"]


@pytest.mark.parametrize(
    "kept",
    [
        {"preservedSegment": {"headUuid": "3", "tailUuid": "4", "anchorUuid": "sum"}},
        {"preservedMessages": {"uuids": ["3", "4"], "anchorUuid": "sum"}},
    ],
)
@pytest.mark.parametrize("parent", ["4", "sum"])
def test_a_compaction_that_keeps_a_tail_is_no_abandoned_branch(read, kept, parent):
    boundary = {"uuid": "b", "parentUuid": None, "logicalParentUuid": "2", "sessionId": "s"}
    [run] = read(
        *SESSION,
        claude("4", "3", "assistant", "Welcome"),
        {**boundary, "type": "system", "subtype": "compact_boundary", "compactMetadata": kept},
        claude("sum", "b", "user", "It is fixed.", isCompactSummary=True),
        claude("5", parent, "user", "Push it"),
    )
    assert texts(run) == ["Fix it", "Fixed", "Thanks", "Welcome", "Push it"]
    assert [(c.kept_from, c.at, c.summary) for c in run.compactions] == [(2, 4, "It is fixed.")]


@pytest.mark.parametrize(
    "outcome", [{"reward": 5}, {"reward": -20}, {"score": "7"}, {"score": 7, "max_score": 5}]
)
def test_another_scale_is_refused_unless_labels_replace_it(tmp_path, outcome):
    log = write(tmp_path / "log.jsonl", [{"task_id": "a", "messages": CHAT, **outcome}])
    with pytest.raises(AconError, match=r"log.jsonl: run 'a' has a reward or score of .*max_score"):
        list(read_logs([log]))
    assert [run.reward for run in read_logs([log], write(tmp_path / "labels", [{"a": False}]))] == [0]
    assert [run.reward for run in read_logs([log], rewards=False)] == [None]


def test_concatenated_logs_stay_apart(read):
    second = [claude("9", None, "user", "Other", sessionId="t")]
    rollout = [codex("session_meta", id="c"), codex("response_item", **user("Third"))]
    assert [texts(run)[0] for run in read(*SESSION, *second, *rollout, CHAT)] == [
        "Fix it",
        "Other",
        "Third",
        "Ship my order.",
    ]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_half_written_last_line_costs_only_that_line(tmp_path, length):
    path = write(tmp_path / "log.jsonl", SESSION[:length])
    path.write_bytes(path.read_bytes() + '{"type": "user", "message": "é'.encode()[:-1])
    reading = read_logs([path])
    assert [len(run.messages) for run in reading] == [length]
    assert reading.skipped[0].reason == f"in part: line {length + 1} is not valid JSON"


@pytest.mark.parametrize("place", [0, 1, 2])
def test_stray_output_between_lines_costs_nothing(tmp_path, place):
    lines = [json.dumps(row) for row in SESSION]
    lines.insert(place, "Warning: low disk\nWarning: again")
    (tmp_path / "log").write_text("\n".join(lines))
    assert [len(run.messages) for run in read_logs([tmp_path])] == [3]


def test_a_bad_record_costs_only_that_record(tmp_path):
    rows = [
        {"messages": CHAT, "task_id": 1},
        {"messages": [CHAT[0], 5]},
        {"note": "x"},
        {"messages": CHAT, "task_id": 2},
    ]
    path = write(tmp_path / "log.jsonl", rows)
    path.write_text('cut"}\n' + path.read_text())
    reading = read_logs([path])
    assert [run.task for run in reading] == ["1", "2"]
    assert all(place in reading.skipped[0].reason for place in ("line 1", "record 2", "record 3"))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"# Notes", "not a log"),
        (b'{"name": "package", "messages": []}', "not a log"),
        (b'{\n "messages": [', "not valid JSON"),
        (json.dumps(CHAT).encode("utf-16"), "UTF-8"),
        (b"[" * 100_000, "nested"),
        (
            json.dumps({"messages": CHAT})[:-1].encode()
            + b',"tools":[{"name":"t","parameters":%s}]}' % (b"[" * 300 + b"]" * 300),
            "nested",
        ),
        (gzip.compress(json.dumps(CHAT).encode())[:-20], "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_named_and_never_an_empty_success(tmp_path, data, reason):
    (tmp_path / "odd").write_bytes(data)
    with pytest.raises(AconError, match=f"odd: .*{reason}"):
        list(read_logs([tmp_path]))


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(AconError, match="does not exist"):
        read_logs([tmp_path / "missing"])


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
@pytest.mark.parametrize(
    ("start", "filler", "reason"),
    [
        (b'{"a": "', b"x", "expands"),
        (b'{"a": 1}\n{"a": 1}\n', b" " * 999 + b"\n", "expands"),
        (b"[", b"[],", "limit"),
    ],
    ids=["one string", "blank lines", "empty arrays"],
)
def test_bombs_are_refused_under_a_memory_cap(tmp_path, start, filler, reason):
    block = filler * (10**7 // len(filler))
    data = start + block if reason == "limit" else gzip.compress(start) + gzip.compress(block) * 200
    (tmp_path / "bomb").write_bytes(data)
    script = (
        "import pathlib, resource, sys; resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2)\n"
        "from acon.logs.read import read_logs; list(read_logs([pathlib.Path(sys.argv[1])]))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False
    )
    assert "AconError" in ran.stderr
    assert reason in ran.stderr


SPAN = {
    "traceId": "t",
    "attributes": [{"key": "gen_ai.input.messages", "value": {"stringValue": json.dumps(CHAT)}}],
}
STEP = {
    "source": "agent",
    "message": "m",
    "tool_calls": [{"function_name": "f"}],
    "observation": {"results": [{"content": "r"}]},
}
SEEDS = [
    [*SESSION, {"parentUuid": None, "uuid": "4", "type": "system", "subtype": "compact_boundary"}],
    [codex("session_meta", id="c"), codex("response_item", **user("A")), codex("compacted", message="S")],
    [
        {"type": "session", "id": "s"},
        pi("a", None, "user", "A"),
        {"type": "compaction", "summary": "S", "firstKeptEntryId": "a"},
    ],
    [{"format": 1, "id": "i", "task": "t", "messages": CHAT, "compactions": [{"at": 3, "kept_from": 1}]}],
    [{"simulations": [{"id": "i", "messages": CHAT, "reward_info": {"reward": 1}}], "info": {}}],
    [{"trajectory_format": "mini-swe-agent-1", "messages": CHAT}, {"history": CHAT, "trajectory": []}],
    [{"schema_version": "ATIF-v1", "agent": {}, "steps": [STEP], "continued_trajectory_ref": "log.jsonl"}],
    [{"observations": [{"traceId": "t", "type": "GENERATION", "input": CHAT, "output": reply("A")}]}],
    [{"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}],
    [
        logged_call(CHAT[:1], CHAT[1]),
        logged_call(CHAT[:3], CHAT[3]),
        {"messages": CHAT, "reward": 1, "tools": [{"name": "t"}]},
    ],
    CHAT,
]
WORDS = st.sampled_from(
    ["role", "type", "content", "user", "tool", "id", "", "[", "\ud800", "\0", "compaction"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from([-1, 2, 10**400]) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def places(data):
    for key, inner in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def assert_read_or_named(path):
    reading = read_logs([path])
    try:
        for run in reading:
            assert run.messages
            assert all(isinstance(message["content"], str) for message in run.messages)
            assert all(0 <= c.kept_from <= c.at <= len(run.messages) for c in run.compactions)
            json.dumps(stored(run))
    except AconError:
        assert reading.skipped


@settings(max_examples=600)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 200), JSON), min_size=1, max_size=3))
def test_a_damaged_log_gives_trajectories_or_a_named_skip(tmp_path_factory, seed, changes):
    rows = json.loads(json.dumps(seed))
    for number, value in changes:
        found = list(places(rows))
        holder, key = found[number % len(found)]
        holder[key] = value
    assert_read_or_named(write(tmp_path_factory.getbasetemp() / "log.jsonl", rows))


@given(st.sampled_from([b"", b"\x1f\x8b", b"[", b'{"a":1}\n{"']), st.binary())
def test_any_bytes_give_a_named_skip(tmp_path_factory, start, data):
    path = tmp_path_factory.getbasetemp() / "bytes"
    path.write_bytes(start + data)
    assert_read_or_named(path)
