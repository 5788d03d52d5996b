import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acon.compress.context import GAP
from acon.errors import AconError
from acon.models.journal import Journal
from acon.models.meter import LimitReachedError, Limits, Meter
from acon.models.model import Model
from acon.models.reply import ModelSetupError, Reply
from acon.models.settings import ModelSettings
from acon.trajectory.tokens import count_message, count_request
from tests import rollout_world as world
from tests.model_server import Raw, completion
from tests.rollout_setup import (
    BUDGET,
    FUNCTION,
    TASK,
    compressor_on,
    model_on,
    run_once,
    runner_for,
    world_on,
)


def user(text):
    return {"role": "user", "content": text}


def swallowing(task, chat):
    with suppress(BaseException):
        return world.agent(task, chat)
    return 0


def test_a_compressed_run_keeps_its_whole_history_and_says_what_the_model_saw(server):
    model = world_on(server)
    full = run_once(world.agent, model, task={**TASK, "level": 2, "text": "long " * 50, "more": {}})
    assert (full.error, full.trajectory.reward, full.trajectory.compressed) == (None, 1, False)
    assert full.trajectory.fields == {"code": "walnut", "level": 2}
    server.requests.clear()

    run = run_once(world.agent, model, compressor_on(model))
    assert (run.error, run.trajectory.reward, run.trajectory.compressed) == (None, 0, True)
    assert run.trajectory.messages[:-1] == full.trajectory.messages[:-1]
    asked = [request["messages"] for request in server.requests if request.get("tools")]
    assert max(count_request(messages, [world.READ]) for messages in asked) <= BUDGET
    assert len(run.trajectory.compactions) == len(server.requests) - len(asked) > 1
    for compaction in run.trajectory.compactions:
        seen = asked[compaction.at // 2 - 1]
        tail = run.trajectory.messages[compaction.kept_from : compaction.at]
        assert [m.get("content") for m in seen[2:]] == [
            GAP,
            compaction.summary,
            *(m["content"] for m in tail),
        ]
    assert run.stats.peak_tokens < BUDGET < full.stats.peak_tokens


@pytest.mark.parametrize("strategy", ["summary", "window", "mask", "hybrid", "observations"])
def test_the_model_sees_what_it_would_in_production(server, strategy):
    model, settings = world_on(server), {"strategy": strategy, "observation_tokens": 100}
    run = run_once(world.agent, model, compressor_on(model, **settings))
    shipped = compressor_on(model, **settings)
    assert run.error is None and run.trajectory.compressed
    for step in run.steps:
        assert step.context == shipped.compress(step.messages, [world.READ]).messages


def test_offload_is_refused(server):
    with pytest.raises(AconError, match="memory tools"):
        run_once(world.agent, model_on(server), compressor_on(None, strategy="offload"))


def test_one_sample_is_paid_for_once_and_still_reports_its_cost(server, tmp_path):
    model = world_on(server, journal=Journal(tmp_path / "journal"), input_price=1, output_price=1)
    compressor = compressor_on(model)
    with runner_for(world.agent, model) as runner:
        first = runner.run(TASK, compressor, sample="a")
        paid = len(server.requests)
        assert runner.run(TASK, compressor, sample="a") == first
        assert len(server.requests) == paid
        assert first.stats.usage.tokens == model.meter.tokens and first.stats.compressor.tokens > 0
        assert first.stats.usage.cost == pytest.approx(model.meter.tokens / 1e6)
        runner.run(TASK, None, sample="a")
        assert len(server.requests) - paid == world.PAGES + 2 - first.trajectory.compactions[0].at // 2
        assert runner.run(TASK, compressor, sample="b").trajectory.id != first.trajectory.id


def test_a_request_repeated_within_a_run_is_a_fresh_draw(server, tmp_path):
    server.respond = lambda _: f"draw {len(server.requests)}"
    model = model_on(server, journal=Journal(tmp_path / "journal"))

    def ask_thrice(task, chat):
        return len({chat([user("Pick one.")])["content"] for _ in range(3)}) == 3

    assert [run_once(ask_thrice, model).trajectory.reward for _ in range(2)] == [1, 1]
    assert len(server.requests) == 3


def test_a_request_sent_twice_keeps_its_compaction(server):
    def insisting(task, chat):
        return world.agent(task, lambda messages, tools: chat(messages, tools) and chat(messages, tools))

    model = world_on(server)
    twice, once = (run_once(agent, model, compressor_on(model)) for agent in (insisting, world.agent))
    assert twice.trajectory == once.trajectory


def test_usage_counts_steps_repeats_and_dependency(server):
    again = {"tool_calls": [{"id": "c", "function": {"name": "read", "arguments": '{"page": 0}'}}]}
    server.respond = lambda _: again if len(server.requests) < 4 else "walnut"
    run = run_once(world.agent, model_on(server))
    reads = [sum(map(count_message, request["messages"][1:])) for request in server.requests]
    writes = [step.reply.completion_tokens for step in run.steps]
    assert (run.stats.steps, run.stats.repeated_calls, run.stats.peak_tokens) == (4, 2, reads[-1])
    assert run.stats.dependency == sum((i + 2 * o) * o / 2 for i, o in zip(reads, writes, strict=True))
    assert run.stats.usage.cost is None


def scripted(request):
    message = json.loads(completion(world.respond(request)).body)["choices"][0]["message"]
    return Reply(message, "length" if request.get("max_tokens") == 1 else "stop", 10, 1)


SIDE_CALLS = {
    "title": lambda messages, chat: chat([user("Name this chat.")], max_tokens=1),
    "judge": lambda messages, chat: chat([user("Judge this: " + "very long " * BUDGET)]),
    "aside": lambda messages, chat: chat([*messages, user("Are we nearly there?")]),
    "critic": lambda messages, chat: chat(
        [{"role": "system", "content": "Grade 1-5"}, *messages[1:], user("?")]
    ),
    "helper": lambda messages, chat: chat([user("Help."), chat([user("Help.")]), user("More.")]),
}


@given(st.dictionaries(st.integers(1, world.PAGES + 1), st.sampled_from(sorted(SIDE_CALLS)), min_size=1))
def test_side_conversations_leave_the_main_one_as_it_was(plan):
    def chatty(task, chat):
        def with_side_call(messages, tools):
            reply, side = chat(messages, tools), plan.get(len(messages) // 2)
            if side:
                SIDE_CALLS[side](
                    [*messages, reply] if side == "critic" and not reply.get("tool_calls") else messages, chat
                )
            return reply

        return world.agent(task, with_side_call)

    model = Model(ModelSettings(model="scripted"), backend=scripted)
    mixed, alone = (run_once(agent, model, compressor_on(model)) for agent in (chatty, world.agent))
    assert (mixed.error, mixed.trajectory, mixed.stats.steps) == (None, alone.trajectory, alone.stats.steps)
    assert mixed.stats.agent.tokens > alone.stats.agent.tokens


def test_a_changing_system_prompt_and_a_passing_reminder_stay_one_conversation(server):
    def restless(task, chat):
        def reminded(messages, tools):
            system = {"role": "system", "content": f"You read pages. Step {len(messages)}."}
            return chat([system, *messages[1:], user(f"Hurry, {len(messages)}.")], tools)

        return world.agent(task, reminded)

    model = world_on(server)
    run = run_once(restless, model, compressor_on(model, 1400, tail_share=0.5))
    assert (run.error, run.stats.steps) == (None, world.PAGES + 1) and run.trajectory.compactions
    last = server.requests[-1]["messages"]
    assert (last[0]["content"], last[-1]["content"]) == ("You read pages. Step 18.", "Hurry, 18.")


@pytest.mark.parametrize("agent", [world.agent, swallowing, FUNCTION])
@pytest.mark.parametrize(
    ("breaks", "answer", "cause"),
    [
        ("agent", Raw(503), "scripted failure"),
        ("agent", completion("half a", finish="length"), "broke off"),
        ("summarizer", Raw(503), "could not be compressed"),
    ],
)
def test_a_model_that_fails_is_an_error_and_never_a_failed_task(server, agent, breaks, answer, cause):
    def respond(request):
        role = "agent" if request.get("tools") else "summarizer"
        return answer if role == breaks and len(server.requests) > 2 else world.respond(request)

    server.respond, model = respond, model_on(server)
    run = run_once(agent, model, compressor_on(model))
    assert cause in run.error and run.trajectory.reward is None


def test_a_reply_cut_off_at_the_agents_own_limit_is_an_error(server):
    server.respond = lambda _: completion("half a", finish="length")
    run = run_once(lambda task, chat: len(chat([user("Go.")], max_tokens=2)), model_on(server))
    assert "cut off" in run.error


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (lambda task, chat: task["absent"], "KeyError: 'absent'"),
        (lambda task, chat: chat([user("Go.")]) and None, "None as its reward"),
        (lambda task, chat: chat([user("Go.")]) and float("nan"), "nan as its reward"),
        (lambda task, chat: 0, "no model call"),
        (lambda task, chat: all(chat([user("Go.")]) for _ in range(10**9)), "timed out"),
    ],
)
def test_an_agent_that_goes_wrong_is_an_error(agent, cause):
    run = run_once(agent, Model(ModelSettings(model="scripted"), backend=scripted), timeout=0.5)
    assert cause in run.error and run.trajectory.reward is None


@pytest.mark.parametrize("agent", [swallowing, FUNCTION])
def test_a_limit_or_a_wrong_key_stops_the_command(server, agent):
    with pytest.raises(LimitReachedError):
        run_once(agent, world_on(server, meter=Meter(Limits(calls=3))))
    assert len(server.requests) == 3
    server.respond = lambda _: Raw(401)
    with pytest.raises(ModelSetupError):
        run_once(agent, model_on(server))


def test_credentials_reach_the_model_but_not_the_record(server):
    token = "ghp_" + "a1B2c3" * 6

    def leaky(task, chat):
        chat([user(f"Push with {token}")])
        raise ValueError(token)

    run = run_once(leaky, model_on(server))
    assert token in str(server.requests) and token not in repr(run)


def test_an_error_is_redacted_with_its_run_and_before_it_is_shortened(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "of-no-known-form")
    model, token = Model(ModelSettings(model="scripted"), backend=scripted), "ghp_" + "q7Z" * 12

    @given(st.integers(0, 900), st.integers(0, 900))
    def check(before, after):
        def leaky(task, chat):
            chat([user("DB_PASSWORD=tulip-4471-x and of-no-known-form")])
            raise ValueError(f"{'.' * before} {token} tulip-4471-x of-no-known-form {'.' * after}")

        run = run_once(leaky, model)
        assert len(run.error) < 850 and len(run.trajectory.messages) == 2
        assert not any(part in repr(run) for part in ("q7Z", "tulip", "4471-x", "of-no", "known-form"))

    check()


@pytest.mark.parametrize("reward", [5, 100, 1.01, -1])
def test_a_reward_on_another_scale_stops_the_command(reward):
    model = Model(ModelSettings(model="scripted"), backend=scripted)
    with pytest.raises(AconError, match=f"reward of {reward} for task t, but rewards go from 0"):
        run_once(lambda task, chat: chat([user("Go.")]) and reward, model)
    rounded = run_once(lambda task, chat: chat([user("Go.")]) and sum([1 / 9] * 9), model)
    assert rounded.trajectory.succeeded


def test_a_crash_inside_a_library_names_the_agents_own_line(server):
    run = run_once(lambda task, chat: json.loads("{"), model_on(server))
    assert "crashed at test_rollout_runs.py" in run.error
