import json
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from shutil import copytree, ignore_patterns

import pytest

from acon.logs.tasks import read_tasks
from acon.rollout.agents import AgentSpec
from acon.rollout.runner import Fork
from acon.trajectory.messages import tool_call
from tests.rollout_setup import ROOT, compressor_on, model_on, run_once, runner_for

PYTHON = shlex.quote(sys.executable)


def example(name):
    folder = Path(ROOT, "examples", name)
    return str(folder), read_tasks(folder / "tasks.jsonl")[0]


def calling(tool, arguments):
    return {"tool_calls": [tool_call(f"{tool}{n}", tool, each) for n, each in enumerate(arguments)]}


@pytest.mark.parametrize("is_active", [True, False])
def test_the_python_agent_rewards_refunds_to_the_right_card(server, is_active):
    def respond(request):
        results = [json.loads(m["content"]) for m in request["messages"] if m["role"] == "tool"]
        if not results:
            return calling("get_customer", [{"email": "a"}])
        if len(results) == 1:
            return calling("get_order", [{"order_id": order} for order in results[0]["orders"]])
        card = next(card["id"] for card in results[0]["cards"] if card["active"] == is_active)
        damaged = [{"order_id": r["id"], "card_id": card} for r in results if r.get("arrived") == "damaged"]
        return "Done." if "refunded" in results[-1] else calling("refund", damaged)

    server.respond, (folder, task) = respond, example("python_agent")
    run = run_once(AgentSpec(function="refunds:agent", directory=folder), model_on(server), task=task)
    assert (run.error, run.trajectory.reward) == (None, is_active)
    assert run.stats.peak_tokens > 1500


def test_the_command_agent_passes_its_check(server):
    def respond(request):
        if len(request["messages"]) == 2:
            names = re.findall(r"service-\d+", request["messages"][1]["content"])
            return calling("read_log", [{"service": name} for name in names])
        logs = "\n".join(message["content"] for message in request["messages"][3:])
        return " ".join(re.findall(r"^(req_\w+) .* 500$", logs, re.MULTILINE))

    server.respond, (folder, task) = respond, example("command_agent")
    agent = AgentSpec(command=f"{PYTHON} incident.py", check=f"{PYTHON} check.py", directory=folder)
    run = run_once(agent, model_on(server), task=task)
    assert (run.error, run.trajectory.reward) == (None, 1) and run.stats.peak_tokens > 1500


@pytest.mark.skipif(not find_spec("textworld"), reason="TextWorld is not installed")
def test_the_textworld_agent_wins_by_the_walkthrough_and_can_be_forked(server, tmp_path):
    source, task = example("textworld_agent")
    folder = copytree(source, tmp_path / "agent", ignore=ignore_patterns("games"))

    def respond(request):
        if request["messages"][0]["role"] != "system":
            return "Some cooking was done."
        (game,) = folder.glob("games/*.json")
        step = sum(int(n) for n in re.findall(r"Step (\d+)", str(request["messages"]))[-1:])
        return f"{json.loads(game.read_text())['metadata']['walkthrough'][step]}\nStep {step + 1}"

    server.respond, model = respond, model_on(server)
    with runner_for(AgentSpec(function="adventure:agent", directory=str(folder)), model) as runner:
        run = runner.run(task, compressor_on(model, 1500), sample="")
        assert (run.error, run.trajectory.reward) == (None, 1)
        assert runner.run(task, None, sample="", fork=Fork(run, 0, with_summary=False)).trajectory.succeeded
