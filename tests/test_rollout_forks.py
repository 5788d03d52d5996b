import itertools
import json
import uuid

import pytest

from acon.compress.context import GAP
from acon.rollout.runner import Fork
from tests import rollout_world as world
from tests.rollout_setup import FUNCTION, TASK, compressor_on, runner_for, world_on


def recorded_and_forked(server, agent, boundary=1, respond=world.respond):
    model = world_on(server)
    server.respond = respond
    with runner_for(agent, model) as runner:
        recording = runner.run(TASK, compressor_on(model), sample="0")
        server.requests.clear()
        return runner.run(TASK, None, sample="1", fork=Fork(recording, boundary, with_summary=True))


@pytest.mark.parametrize("agent", [world.agent, FUNCTION])
def test_a_fork_calls_the_model_only_from_its_boundary_on(server, agent):
    model = world_on(server)
    compressor, rewards = compressor_on(model), {}
    with runner_for(agent, model) as runner:
        recording = runner.run(TASK, compressor, sample="0")
        compactions, history = recording.trajectory.compactions, recording.trajectory.messages
        for boundary, with_summary in itertools.product(range(len(compactions)), [True, False]):
            server.requests.clear()
            run = runner.run(TASK, compressor, sample="1", fork=Fork(recording, boundary, with_summary))
            at, applied = compactions[boundary].at, compactions[: boundary + with_summary]
            assert (run.error, run.retraced, run.trajectory.compactions) == (None, True, applied)
            assert len(server.requests) == sum(message["role"] == "assistant" for message in history[at:])
            expected = [m["content"] for m in history[applied[-1].kept_from if applied else 2 : at]]
            first = [message.get("content") for message in server.requests[0]["messages"][2:]]
            assert first == ([GAP, applied[-1].summary] if applied else []) + expected
            assert len(server.requests[-1]["messages"]) == 2 + len(first) + len(history) - 1 - at
            rewards[boundary, with_summary] = run.trajectory.reward
    assert [side for side, reward in rewards.items() if reward] == [(0, False)]


@pytest.mark.parametrize(
    "noise",
    [
        "at 2026-03-0{n}T10:0{n}:07.12{n}Z",
        "Mar 3 9:1{n} notes.txt",
        "3 passed in {n}.0{n}s",
        "time 176000000{n}.5",
        "request 123e4567-e89b-12d3-a456-42661417400{n}",
        "<Cart object at 0x7f3a9c00{n}0>",
        "wrote /tmp/tmpab{n}_x/out.txt",
    ],
)
def test_harmless_differences_are_tolerated(server, noise):
    runs = itertools.count(1)

    def agent(task, chat):
        stamp = noise.format(n=next(runs))
        return world.agent(task, chat, lambda *at: f"{stamp} {world.page(*at)}")

    run = recorded_and_forked(server, agent)
    assert (run.error, run.retraced) == (None, True)


@pytest.mark.parametrize("change", ["another result", "ends early", "crashes"])
def test_an_agent_that_strays_is_noticed_before_anything_is_paid(server, change):
    runs = itertools.count()

    def agent(task, chat):
        again = next(runs)
        if again and change != "another result":
            return 1 / (change == "ends early")
        return world.agent(task, chat, lambda *at: f"Balance: {40 + again}. {world.page(*at)}")

    run = recorded_and_forked(server, agent)
    assert not run.retraced and run.error and run.trajectory.reward is None
    assert server.requests == []


def test_a_fresh_id_is_not_harmless_once_the_model_has_acted_on_it(server):
    orders = []

    def agent(task, chat):
        orders.append(str(uuid.UUID(int=len(orders))))
        return world.agent(task, chat, lambda *at: f"Order {orders[-1]}. {world.page(*at)}")

    def respond(request):
        answer = world.respond(request)
        if "Page 6" in str(request) and isinstance(answer, dict):
            answer["tool_calls"][0]["function"]["arguments"] = json.dumps({"page": 7, "order": orders[-1]})
        return answer

    assert not recorded_and_forked(server, agent, boundary=0, respond=respond).retraced


def test_side_calls_are_answered_from_the_recording_in_any_order(server):
    questions = ["Name this chat.", "Is this safe?"]

    def agent(task, chat):
        questions.reverse()
        for question in questions:
            chat([{"role": "user", "content": question}])
        return world.agent(task, chat)

    assert recorded_and_forked(server, agent).retraced
    assert all(request.get("tools") for request in server.requests)
