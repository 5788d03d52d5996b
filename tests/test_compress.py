import asyncio
import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from acon import Compressor
from acon.compress import cache
from acon.compress.boundaries import boundaries
from acon.errors import AconError
from acon.logs.read import read_logs
from acon.models.journal import Journal
from acon.models.meter import LimitReachedError, Limits, Meter
from acon.models.model import Model
from acon.models.reply import ModelSetupError
from acon.models.settings import ModelSettings
from acon.playbook.entries import Playbook
from acon.trajectory.tokens import count_request, count_text
from tests.histories import (
    GAP,
    SHAPES,
    Writer,
    compressor,
    guideline,
    is_valid,
    opening,
    pin,
    prose,
    reply,
    step,
    steps,
    text,
    user,
)
from tests.model_server import Raw

STRATEGIES = ["summary", "window", "mask", "hybrid", "offload", "hybrid+offload+observations"]
sizes = st.sampled_from([0, 3, 30, 150, 600, 3000])
turns = st.lists(st.tuples(st.lists(sizes, max_size=3), sizes, st.booleans()), min_size=1, max_size=12)


def history_of(shape, plan):
    """The history before each reply."""
    history = opening(shape)
    for number, (results, words, flag) in enumerate(plan):
        if results:
            texts = [f"item_{number}00 {prose(size, number)}" for size in results]
            history = [*history, *step(*texts, shape=shape, arguments={"n": number}, thinking=flag)]
        else:
            history = [*history, reply(prose(20)), user(prose(words // 3, number), shape, image=flag)]
        yield history


@settings(max_examples=100)
@given(st.sampled_from(SHAPES), st.sampled_from(STRATEGIES), turns, st.integers(100, 3000), st.booleans())
def test_any_history_gives_a_valid_context_or_a_reason(
    tmp_path_factory, shape, strategy, plan, budget, is_down
):
    archive = tmp_path_factory.getbasetemp() / "archive"
    resent, appended = (
        compressor(Writer(OSError()) if is_down else None, budget, strategy=strategy, archive=archive)
        for _ in range(2)
    )
    context, seen = [], 0
    for history in history_of(shape, plan):
        before = copy.deepcopy(history)
        result = resent.compress(history)
        assert history == before
        assert is_valid(result.messages)
        assert result.messages[: len(opening(shape))] == opening(shape)
        assert result.tokens_after == count_request(result.messages)
        fits = result.tokens_after <= budget
        assert fits == (result.status != "over_budget") and (result.ok or result.reason)
        assert result.ok == fits or (is_down and result.status == "failed")
        assert fits or budget < 500 or count_request(history[-1:]) > budget / 2
        if not result.compacted:
            assert result.messages[: len(context)] == context
        context, seen = appended.compress([*context, *history[seen:]]).messages, len(history)
        assert context == result.messages


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_real_runs_fit_at_every_step(corpora, tmp_path, strategy):
    """A sample; `benchmarks.compress_validity` takes every run."""
    files = [
        corpora / "tau-bench/retail.json",
        *sorted((corpora / "mini-swe-agent").rglob("*.traj.json"))[:1],
    ]
    for run in list(read_logs(files))[::-25]:
        budget = count_request(run.messages[:2]) + 1500
        shared = compressor(budget=budget, strategy=strategy, archive=tmp_path)
        for at in (at for at, message in enumerate(run.messages) if message["role"] == "assistant"):
            result = shared.compress(run.messages[:at])
            assert result.ok and count_request(result.messages) <= budget and is_valid(result.messages)


@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_kept_is_unchanged(shape):
    history = [
        {**message, "mine": {"n": n}} for n, message in enumerate([*opening(shape), *steps(12, shape=shape)])
    ]
    result = compressor().compress(history)
    note = {"role": "user", "content": result.note}
    assert result.messages == [*history[: len(opening(shape))], GAP, note, *history[result.kept_from :]]
    assert result.summary == "Some pages were read." and result.summary in result.note


def test_sdk_objects_are_read_and_handed_back():
    class Block(BaseModel):
        type: str = "tool_use"
        id: str = "call_0"
        name: str = "look"
        input: dict = {}

    history = [*opening("anthropic"), *steps(12, shape="anthropic")]
    history[-2] = {"role": "assistant", "content": [Block()]}
    result = compressor().compress(history)
    assert result.status == "compressed" and result.messages[-2] is history[-2]


def test_a_separate_system_prompt_and_the_tools_count():
    history = [*opening("anthropic"), *steps(6, shape="anthropic")]
    assert compressor().compress(history).status == "unchanged"
    assert compressor().compress(history, system=[{"type": "text", "text": prose(400)}]).compacted
    assert compressor().compress(history, [{"name": "look", "description": prose(400)}]).compacted


def test_a_note_keeps_to_its_share_of_what_it_replaces():
    history = [
        *opening(),
        *(m for n in range(12) for m in step([f"id_{n}_{k}" for k in range(30)], arguments={"n": n})),
    ]
    result = compressor(budget=2000, strategy="window").compress(history)
    assert 0.15 < count_text(result.note) / count_request(history[2 : result.kept_from]) <= 0.2


def test_a_recorded_run_asks_the_same_under_a_pin_that_takes_little_room(tmp_path):
    run = [
        *opening(),
        *(
            m
            for n in range(30)
            for m in step({"name" if n else "id": f"A{n}00", "about": prose(90)}, arguments={"n": n})
        ),
    ]
    run[20:20] = step({"about": prose(900), "name": "B100", "more": prose(900)})
    points = boundaries(run, None, 1000)
    writers = Writer("One.", "Two.", "Three."), Writer("One.", "Two.", "Three.")
    bare = list(compressor(writers[0], guideline=guideline(tmp_path)).compress_recorded(run, None, points))
    following = compressor(writers[1], guideline=guideline(tmp_path, pin("$.id")))
    pinned = list(following.compress_recorded(run, None, points))
    assert len(points) > 2 and writers[0].prompts == writers[1].prompts
    assert [result.kept_from for result in pinned] == [point.kept_from for point in points]
    assert "A000" in pinned[1].note and "A000" not in bare[1].note
    assert following.compress(run[: points[0].at]).kept_from == points[0].kept_from


def test_conversations_in_threads_do_not_mix_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 50_000)
    shared = compressor()

    def note(number):
        return shared.compress([*opening(), *step(f"ticket_{number}_x"), *steps(12)]).note

    with ThreadPoolExecutor(8) as pool:
        notes = list(pool.map(note, range(60)))
    assert all(text.count("ticket_") == 1 and f"ticket_{n}_x" in text for n, text in enumerate(notes))
    assert len(shared._cache._entries) < 30


@pytest.mark.parametrize(
    "holding",
    [
        lambda secret: [reply("Yes?"), {"role": "system", "content": secret}],
        lambda secret: [step("")[0], {**step("")[1], "content": {"id": secret}}],
    ],
)
def test_conversations_that_differ_anywhere_share_no_summary(holding):
    shared = compressor(lambda messages: "Saw apples." if "apples" in text(messages) else "Saw pears.")
    results = [shared.compress([*opening(), *holding(word), *steps(12)]) for word in ("apples", "pears")]
    assert [result.summary for result in results] == ["Saw apples.", "Saw pears."]


def test_async_calls_run_together_on_the_callers_loop():
    async def main():
        together = asyncio.Barrier(20)

        async def write(messages):
            await together.wait()
            return "Pages were read."

        shared = compressor(write, timeout=10)
        histories = ([*opening(task=f"Task {n}"), *steps(12)] for n in range(20))
        return await asyncio.gather(*map(shared.acompress, histories))

    assert {result.summary for result in asyncio.run(main())} == {"Pages were read."}


def test_an_async_function_serves_the_sync_call_too():
    async def write(messages):
        return "Pages were read."

    assert compressor(write).compress([*opening(), *steps(12)]).summary == "Pages were read."


def test_what_a_model_function_raises_is_named_but_not_quoted():
    result = compressor(Writer(PermissionError("Not for the-provider-key"))).compress(
        [*opening(), *steps(12)]
    )
    assert "PermissionError" in result.reason and "the-provider-key" not in repr(result)


def test_a_wrong_key_stops_a_command_but_not_an_agent(server):
    server.respond = lambda request: Raw(401)
    settings, history = ModelSettings(model="openai/m", api_base=server.url), [*opening(), *steps(12)]
    live = Compressor(Playbook(), Model(settings), 1000)
    result = live.compress(history)
    assert (result.status, result.ok) == ("failed", False)
    assert result.tokens_after <= 1000 and "Check the provider's key" in result.reason
    with pytest.raises(ModelSetupError):
        list(live.compress_recorded(history, None, boundaries(history, None, 1000)))
    with pytest.raises(ModelSetupError):
        Compressor(Playbook(), Model(settings, journal=Journal(":memory:")), 1000).compress(history)
    with pytest.raises(LimitReachedError):
        Compressor(Playbook(), Model(settings, meter=Meter(Limits(calls=0))), 1000).compress(history)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a model"),
        ({"strategy": "masks"}, "Did you mean 'mask'"),
        ({"stratgy": "mask"}, "'strategy'"),
    ],
)
def test_a_mistake_in_loading_is_explained(options, message):
    with pytest.raises(AconError, match=message):
        Compressor.load(context_budget=1000, **options)


@pytest.mark.parametrize(
    "messages", ["hello", ["hello"], [{"content": "hello"}], [{"role": "assistant", "tool_calls": [1]}]]
)
def test_what_is_not_a_conversation_is_refused(messages):
    with pytest.raises(AconError):
        compressor().compress(messages)


def test_the_import_is_light():
    code = "from acon import Compressor; import sys, json; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"litellm", "dspy", "asyncio", "rich"} & set(loaded)


def test_the_example_agent_runs(server, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.txt").write_text(prose(400, number))
    names = iter(range(8))

    def respond(request):
        if "tools" not in request:
            return "Files were read."
        if (number := next(names, None)) is None:
            return "All eight are read."
        return step("", tool="read_file", arguments={"path": f"{number}.txt"})[0]

    server.respond = respond
    example = cache.__file__.replace("acon/compress/cache.py", "examples/compressing_agent.py")
    options = ["--model", "openai/m", "--api-base", server.url, "--context-budget", "2000"]
    command = [sys.executable, example, "Read the files.", *options]
    environment = {"OPENAI_API_KEY": "none", "HOME": str(tmp_path), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    assert b"All eight are read." in subprocess.check_output(command, cwd=tmp_path, env=environment)
    assert "Files were read." in text(server.requests[-1]["messages"])
