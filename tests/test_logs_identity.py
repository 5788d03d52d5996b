"""Who said what in a log, and which runs are one task."""

import json

import pytest

from acon.logs.identity import same_request, user_requests
from acon.logs.read import read_logs
from acon.trajectory.messages import observations, tool_call
from tests.test_logs import reply, step, user, write

REQUEST = "Move the crates from the north dock to the yard."
FENCED = reply("Try this:\n```bash\nls\n```")


@pytest.fixture
def read(tmp_path):
    def run(messages, **row):
        [found] = read_logs([write(tmp_path / "log.jsonl", [{"messages": messages, **row}])])
        return found

    return run


def command(name, arguments=""):
    return user(f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")


@pytest.mark.parametrize(
    "opening",
    [
        [user("/mode"), user(REQUEST)],
        [user("<environment_context>\n<cwd>/app</cwd>\n</environment_context>"), user(REQUEST)],
        [user(f"<system-reminder>It is May.</system-reminder>\n{REQUEST}\n<ide_selection>a</ide_selection>")],
        [command("/model", "opus"), user("<local-command-stdout>Set.</local-command-stdout>"), user(REQUEST)],
        [command("/plan"), user("You are planning. Ask what to plan."), reply("What?"), user(REQUEST)],
        [user("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"), user(REQUEST)],
    ],
)
def test_the_request_is_found_among_what_the_harness_sends(read, opening):
    run = read([*opening, *step(1), user("[Request interrupted by user]"), user("/tmp/a is full")])
    assert user_requests(run.messages) == [REQUEST, "/tmp/a is full"]
    assert run.task == read([user(REQUEST), reply("Done.")]).task


def test_a_slash_command_with_arguments_is_a_request():
    assert user_requests([command("/review", "a < b"), user("You review code.")]) == ["/review a < b"]


@pytest.mark.parametrize(
    ("action", "result", "tool"),
    [
        (FENCED, "a.txt", "shell"),
        ({**reply(""), "tool_calls": [tool_call("c", "read_file", {})]}, "It says hello.", "read_file"),
        (reply("<read_file><path>a</path></read_file>"), "[read_file for 'a'] Result:\nHello.", "read_file"),
        (reply("Action: search[crates]"), "Observation: none", "tool"),
    ],
)
def test_results_in_user_messages_are_not_the_users_words(read, action, result, tool):
    run = read([user(REQUEST), *[action, user(result)] * 3, reply("Done."), user("Thanks.")])
    assert [(found.call.tool, found.text) for found in observations(run.messages)] == [(tool, result)] * 3
    assert user_requests(run.messages) == [REQUEST, "Thanks."]
    assert sum(m["role"] == "tool" for m in run.messages) == 3 * ("tool_calls" in action)


@pytest.mark.parametrize("before", [step(1), [reply("Where?"), user("Here."), reply("When?"), user("Now.")]])
@pytest.mark.parametrize(
    "exchange", [[FENCED, user("No, never.")], [reply("So?"), user("Observation: slow")]]
)
def test_one_message_that_looks_like_a_result_is_still_the_users(before, exchange):
    assert user_requests([user(REQUEST), *before, *exchange])[-1] == exchange[-1]["content"]


@pytest.mark.parametrize("asked", [REQUEST, "Fix it"])
def test_runs_of_one_request_are_one_task_whatever_their_ids(read, asked):
    runs = [read([user(asked), *step(n), user(f"Now try {n}.")], id=f"run-{n}") for n in range(3)]
    assert len({run.task for run in runs}) == 1
    assert read([user("Count the crates."), *step(0)], id="run-0").task != runs[0].task


def test_recordings_of_one_request_are_one_task(read):
    runs = [read([user(REQUEST)], format=1, id=name, task=name, source="serve") for name in "ab"]
    assert [run.task for run in runs] == [read([user(REQUEST)]).task] * 2


def test_a_rows_own_id_still_names_its_run(tmp_path):
    log = write(tmp_path / "log.jsonl", [{"id": name, "messages": [user(REQUEST)]} for name in "ab"])
    (labels := tmp_path / "labels").write_text(json.dumps({"a": True, "b": False}))
    reading = read_logs([log], labels)
    assert [(run.reward, "b" in reading.names) for run in reading] == [(1, False), (0, True)]


@pytest.mark.parametrize(
    ("system", "asked", "is_same"),
    [
        ("Be brief. It is 9:15.", ["Please cancel order W1234, which came broken.", "Yes."], True),
        ("You run a shop.", ["Hello, I need help.", "It is about order W1234."], True),
        ("You run a shop.", ["Hello, I need help.", "It is about order W9876."], False),
        ("You run a shop.", ["Where is the nearest branch?"], False),
        ("You book flights.", ["Hello, I need a flight.", "To Oslo."], False),
    ],
)
def test_one_task_id_is_one_request_only_if_the_runs_agree(read, system, asked, is_same):
    def run(system, asked):
        turns = [message for text in asked for message in (user(text), reply("I see."))]
        return read([{"role": "system", "content": system}, *turns], task_id=0)

    first = run("You run a shop.", ["Please cancel order W1234, which came broken.", "Yes."])
    assert same_request(first, run(system, asked)) is is_same
