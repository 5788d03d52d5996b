import json

import pytest

from acon.evidence.matching import holds
from acon.evidence.needs import find_needs, lost_needs
from acon.trajectory.messages import tool_call


def step(tool, arguments, result):
    return [
        {"role": "assistant", "content": None, "tool_calls": [tool_call("c", tool, arguments)]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("back on 05-28", "2024-05-28", True),
        ("back on May 28th", "2024-05-28", True),
        ("back on 05-29", "2024-05-28", False),
        ("back on May 28", "2024-05-02", False),
        ("refund $1,093.30", "1093.3", True),
        ("refund $109.35", "109", False),
        ("order W123", "#W123", True),
        ("order W1234", "#W123", False),
        ("code 91234", "1234", False),
        ("订单A7731已发货", "A7731", True),
        ("edited db/query.py", "/repo/app/db/query.py", True),
        ("by the sea", "SEA", False),
    ],
)
def test_a_value_is_held_in_any_form_that_means_the_same(text, value, expected):
    assert holds(text, value) is expected


def test_a_need_comes_only_from_the_span():
    messages = [
        {"role": "system", "content": "Ship from depot D-100."},
        {"role": "user", "content": "Ship my order."},
        *step("lookup", {}, '{"order": "A-7731", "old": "A-1200", "depot": "D-100", "box": "B-555"}'),
        *step("boxes", {}, "Use B-555."),
        {"role": "assistant", "content": "I will ship A-7731."},
        *step("ship", {"order": "A-7731", "depot": "D-100", "box": "B-555", "label": "L-999"}, "ok"),
    ]
    [need] = find_needs(messages, [], kept_from=4, at=6)
    assert (need.value, need.tool, need.path, need.used_by) == ("A-7731", "lookup", "$.order", "ship")


def test_the_check_finds_the_real_losses_of_strong_summaries(corpora):
    runs = {
        name: json.loads((corpora / "tau-bench" / name).read_text())
        for name in ("airline.json", "retail.json")
    }
    found, real = set(), set()
    for line in (corpora.parent / "cases" / "strong-summaries.jsonl").read_text().splitlines():
        case = json.loads(line)
        messages = runs[case["file"].rpartition("/")[2]][case["run"]]["traj"]
        needs = find_needs(messages, [], *case["kept"])
        lost = lost_needs(needs, [{"role": "user", "content": case["summary"]}])
        found |= {(case["run"], need.value) for need in lost}
        real |= {(case["run"], value) for value in case["absent_verbatim"] if not value.startswith("2024-")}
    assert real <= found
    # The cases list only values with digits. These two words were passed to tools, and lost, as well.
    assert found - real <= {(113, "ORD"), (33, "USA")}


def shell(command, output=""):
    return step("bash", {"command": command}, output)


def coding_needs(span, *commands):
    opening = [{"role": "user", "content": "Fix src/app/main.py in /work/repo."}, *shell("pwd"), *span]
    later = [message for command in commands for message in shell(command)]
    return [need.value for need in find_needs(opening + later, [], len(opening), len(opening))]


@pytest.mark.parametrize(
    ("span", "command", "value"),
    [
        (shell("grep -rl parse .", "./lib/wire/frames.py"), "cat lib/wire/frames.py", "lib/wire/frames.py"),
        (shell("cat > probe.py <<EOF\nprint(1)\nEOF"), "python probe.py", "probe.py"),
        (shell("git log", "9f3c2ab Add frames"), "git revert 9f3c2ab", "9f3c2ab"),
        (shell("ps ax", "48213 server"), "kill -9 48213", "48213"),
        (shell("cat README", "Run `just check-all`."), "cd x && just check-all", "just check-all"),
        (shell("./run", "fatal: frame too long"), 'grep -rn "frame too long" .', "frame too long"),
        (shell("pytest", "FAILED test_short_frame"), "pytest -k test_short_frame", "test_short_frame"),
        (shell("cat >> a.py <<EOF\ndef split_frame(): ...\nEOF"), "python -c 'split_frame()'", "split_frame"),
        (shell("./t", "exit code 2") + shell("./t --db=lite"), "./t --db=lite x", "--db=lite"),
    ],
)
def test_what_a_coding_run_found_or_made_is_a_need(span, command, value):
    assert coding_needs(span, command) == [value]


@pytest.mark.parametrize(
    ("span", "command"),
    [
        (
            shell("cat x", "CharField(max_length=9) utf-8 float64"),
            "echo 'CharField(max_length=9) utf-8 float64'",
        ),
        (shell("cat x", "2>/dev/null 1200,1300p"), "sed -n 1200,1300p y 2>/dev/null"),
        (shell("cat django/db/utils.py", "# django/db/utils.py"), "head django/db/utils.py"),
        (shell("ls", "/work/repo src/app/main.py"), "cd /work/repo && cat src/app/main.py"),
        (shell("echo 1 > probe.py"), "echo 2 > probe.py"),
        (shell('rg "type PushOptions" vendor'), "echo PushOptions >> a"),
    ],
)
def test_common_knowledge_the_task_and_a_rewritten_file_are_no_needs(span, command):
    assert coding_needs(span, command) == []


def test_a_path_that_was_shown_again_is_no_need():
    span = shell("ls", "lib/wire/frames.py")
    messages = [*span, *span, *shell("cat lib/wire/frames.py")]
    assert find_needs(messages, [], 2, 2) == []
    assert len(find_needs(messages, [], 4, 4)) == 1
