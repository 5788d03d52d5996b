"""Pairs from logs: replayed on the agent's model, or read from compactions that really happened."""

import json
from pathlib import Path

import pytest

from acon.evidence.schemas import Toolbox
from acon.evidence.split import is_heldout
from acon.trajectory.records import Compaction, Trajectory
from acon.workspace.folder import Folder
from tests import scripted
from tests.model_server import Raw
from tests.scripted import calling, log_row, role_of, write_lines, write_logs

TRAINING = [n for n in range(30) if not is_heldout(f"t{n}")]


@pytest.fixture
def workspace(acon, server):
    server.respond = scripted.respond
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET)


@pytest.fixture
def replaying(workspace, server):
    with Path("acon.toml").open("a") as config:
        config.write(f'[models.agent]\nmodel = "openai/agent"\napi_base = "{server.url}"\nattempts = 1\n')


def collect_one(acon, ok=True):
    return acon("collect", write_lines(Path("logs.jsonl"), [log_row(TRAINING[0])]), "--json", ok=ok)


def acting(change):
    """The scripted model, with the agent's reply passed through `change`."""

    def respond(request):
        reply = scripted.respond(request)
        return change(reply, "The order was found" in str(request)) if role_of(request) == "agent" else reply

    return respond


def test_without_the_agents_model_collect_says_so_once(acon, workspace):
    assert 'agent = "MODEL"' in collect_one(acon).err
    assert 'agent = "MODEL"' not in collect_one(acon).err


def test_replay_confirms_pairs_and_decides_the_gate(acon, server, replaying):
    assert acon("collect", write_logs(Path("logs.jsonl")), "--json").json["suspects"]["confirmed"] == 4
    pair = acon("pairs", "--json").json[0]
    assert (pair["evidence"], pair["cause"]) == ("replay", "wrong argument")
    assert pair["compressed"]["action"] == 'fetch({"shelf": "unknown"})'
    asked = next(request for request in server.requests if request["model"] == "agent")
    assert [tool["function"]["name"] for tool in asked["tools"]] == ["fetch", "find_order", "track"]
    result = acon("optimize", "--json").json
    assert (result["verdict"], result["evidence"], result["heldout"]["after"]) == ("improved", "replay", 1)
    said = acon("eval").out
    assert "actions kept" in said
    assert "not task success" in said


def test_a_step_that_full_context_does_not_reproduce_is_no_failure(acon, server, replaying):
    server.respond = acting(lambda reply, _: calling("dance", {}))
    ran = collect_one(acon)
    assert ran.json["pairs"] == 0
    assert "the model that wrote these logs" in ran.err


def test_the_wrong_model_is_not_asked_for_ever(acon, server, replaying):
    server.respond = acting(lambda reply, _: calling("dance", {}))
    assert "20 more samples are left out" in acon("collect", write_logs(Path("logs.jsonl"), 80)).err
    assert all(request["model"] == "agent" for request in server.requests)
    assert len(server.requests) <= 60 * 3 * 2


def test_a_lost_value_that_the_agent_does_without_is_dropped(acon, server, replaying):
    right = calling("fetch", {"shelf": scripted.script(TRAINING[0])[0]})
    server.respond = acting(lambda reply, _: right if "fetch" in str(reply) else reply)
    assert collect_one(acon).json["pairs"] == 0


def test_an_outage_in_a_replay_is_an_error(acon, server, replaying):
    server.respond = acting(lambda reply, is_compressed: Raw(503) if is_compressed else reply)
    assert "1 of 1 runs ended in an error" in collect_one(acon, ok=False).err
    assert acon("pairs", "--json").json == []


def store_a_run_that_looked_again():
    row = log_row(TRAINING[0])
    messages = [*row["messages"][:-2], *row["messages"][2:4], *row["messages"][-2:]]
    compaction = Compaction(at=14, kept_from=12, summary="The order was found.")
    run = Trajectory(id="r", task=row["task_id"], messages=messages, compactions=[compaction], reward=0)
    Folder(Path()).trajectories.put([run])
    return messages[2]


def test_a_real_compaction_gives_a_pair_with_its_real_summary(acon, workspace):
    store_a_run_that_looked_again()
    acon("collect")
    [pair] = acon("pairs", "--json").json
    assert (pair["evidence"], pair["cause"]) == ("imported", "fetched again")
    assert pair["compressed"]["context"] == "The order was found."
    assert pair["lost"][0]["value"] == scripted.script(TRAINING[0])[0]


@pytest.mark.parametrize(("always", "evidence"), [(False, ["replay"]), (True, [])])
def test_replay_tells_whether_the_summary_caused_the_second_look(acon, server, replaying, always, evidence):
    again = store_a_run_that_looked_again()
    server.respond = acting(lambda reply, is_compressed: again if is_compressed or always else reply)
    acon("collect")
    assert [pair["evidence"] for pair in acon("pairs", "--json").json] == evidence


def test_inferred_schemas_admit_every_recorded_call():
    calls = [{"ids": [], "n": 1, "any": "x"}, {"ids": ["a"], "n": 1.5, "any": 2, "deep": {"on": True}}]
    run, toolbox = Trajectory(id="r", task="t", messages=[calling("f", call) for call in calls]), Toolbox()
    toolbox.learn(run)
    deep = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    ids = {"type": "array", "items": {"type": "string"}}
    assert toolbox.for_run(run)[0]["function"]["parameters"] == {
        "type": "object",
        "properties": {"ids": ids, "n": {"type": "number"}, "any": {}, "deep": deep},
        "required": ["ids", "n", "any"],
    }


def test_a_real_claude_code_compaction_gives_a_pair(acon, server, corpora):
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", 1_000_000)
    acon("collect", *(corpora / "claude-code").rglob("258c7280*"), "--evidence", "retention")
    [pair] = acon("pairs", "--json").json
    assert (pair["evidence"], pair["cause"]) == ("imported", "fetched again")
    assert "conversation" in json.dumps(pair["compressed"]["context"])
    assert not server.requests
