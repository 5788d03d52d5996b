import json
import os
import re
import subprocess
import sys
import threading
import time

import pytest

from acon.models.journal import Journal
from acon.models.meter import LimitReachedError, Limits, Meter
from acon.models.model import Model
from acon.models.reply import BadReplyError, ContextOverflowError, ModelError, ModelSetupError
from acon.models.settings import ModelSettings
from acon.parallel import parallel_map
from acon.trajectory.credentials import find_credentials
from acon.trajectory.messages import calls_of, tool_call
from tests.histories import compressor, opening, steps
from tests.model_server import ModelServer, Raw, completion

HELLO = [{"role": "user", "content": "Hello"}]
KEY_FILE = f"-----BEGIN PRIVATE KEY-----\n{'Ab1x' * 16}\n{'Ab1xy' * 9}\n-----END PRIVATE KEY-----"


def model_at(server, *, journal=None, meter=None, slots=None, **settings):
    settings = ModelSettings(**{"model": "openai/m", "api_base": server.url, **settings})
    return Model(settings, journal=journal, meter=meter, slots=slots)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


def test_no_call_is_paid_for_twice(server, tmp_path):
    model = model_at(server, journal=Journal(tmp_path / "journal"))
    parallel_map(lambda _: model.complete(HELLO), range(8), 8)
    model_at(server, journal=Journal(tmp_path / "journal")).complete(HELLO)
    assert len(server.requests) == 1
    model.complete(HELLO, sample="another")
    assert len(server.requests) == 2


@pytest.mark.parametrize("echo", [KEY_FILE, json.dumps({"file": KEY_FILE}), '{"password": "tr0ub4dor"}'])
def test_the_journal_gives_back_credentials_that_it_does_not_hold(server, tmp_path, echo):
    server.respond = lambda _: echo
    settings = ModelSettings(model="openai/m", api_base=server.url)
    model = Model(settings, journal=Journal(tmp_path / "journal"), find_credentials=find_credentials)
    asked = [{"role": "user", "content": f"Café: log in with tr0ub4dor or {KEY_FILE}"}]
    assert model.complete(asked).whole_text() == model.complete(asked).whole_text() == echo
    assert len(server.requests) == 1
    assert not re.search(b"tr0ub4dor|Ab1x", b"".join(path.read_bytes() for path in tmp_path.iterdir()))


def test_another_endpoint_model_or_setting_never_gets_an_old_answer(server, tmp_path):
    journal = Journal(tmp_path / "journal")
    model_at(server, journal=journal).complete(HELLO)
    model_at(server, journal=journal, model="openai/n").complete(HELLO)
    model_at(server, journal=journal, params={"temperature": 0.5}).complete(HELLO)
    assert len(server.requests) == 3
    with ModelServer(lambda _: "From the other one.") as other:
        assert model_at(other, journal=journal).complete(HELLO).whole_text() == "From the other one."


@pytest.mark.parametrize(
    "fault",
    [
        Raw(429),
        Raw(500),
        Raw(200, '{"choices": ['),
        Raw(200, "{}"),
        completion("Ha", "length"),
        completion("", "error"),
    ],
    ids=["429", "500", "broken JSON", "no choices", "broke off", "provider error"],
)
def test_a_passing_fault_is_retried_by_one_layer_only(server, fault):
    server.respond = in_turn(fault, "Whole.", fault, fault)
    model = model_at(server, attempts=2)
    assert model.complete(HELLO).whole_text() == "Whole."
    with pytest.raises(ModelError):
        model.complete(HELLO)
    assert len(server.requests) == model.meter.calls == 4


def test_a_call_has_a_deadline(server):
    model_at(server).complete(HELLO)
    release = threading.Event()
    server.respond = lambda _: release.wait(20) and "Too late."
    with pytest.raises(ModelError):
        model_at(server, timeout=0.2, attempts=1).complete(HELLO)
    release.set()


def test_a_reply_cut_off_at_its_limit_is_never_whole(server):
    server.respond = lambda _: completion("The first half of", "length")
    with pytest.raises(BadReplyError, match="cut off"):
        model_at(server).complete(HELLO, max_tokens=5).whole_text()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (Raw(401), ModelSetupError, "OPENAI_API_KEY"),
        (Raw(404), ModelSetupError, "model's name"),
        (
            Raw(400, '{"error": {"message": "This model\'s maximum context length is 9"}}'),
            ContextOverflowError,
            "9",
        ),
    ],
)
def test_a_lasting_fault_is_not_retried(server, fault, error, words):
    server.respond = lambda _: fault
    with pytest.raises(error, match=words):
        model_at(server).complete(HELLO)
    assert len(server.requests) == 1


def test_an_address_where_nothing_listens_stops_the_command(tmp_path):
    with ModelServer() as gone:
        pass
    with pytest.raises(ModelSetupError, match="api_base"):
        model_at(gone, journal=Journal(tmp_path / "journal"), attempts=2).complete(HELLO)


def test_concurrency_is_bounded(server):
    active, most = [], []

    def respond(_):
        active.append(1)
        most.append(len(active))
        time.sleep(0.05)
        active.pop()
        return "Fine."

    server.respond = respond
    model = model_at(server, slots=threading.Semaphore(3))
    parallel_map(lambda _: model.complete(HELLO), range(12), 12)
    assert max(most) <= 3


def test_calls_in_flight_cannot_pass_a_limit_together(server):
    meter = Meter(Limits(tokens=300))
    model = model_at(server, meter=meter)
    with pytest.raises(LimitReachedError):
        parallel_map(lambda _: model.complete(HELLO, max_tokens=20), range(40), 16)
    assert 200 < meter.tokens <= 300


def test_cost_is_known_only_with_a_price(server):
    assert model_at(server).complete(HELLO).cost is None
    assert model_at(server, model="openai/gpt-4.1-mini").complete(HELLO).cost > 0
    reply = model_at(server, input_price=2, output_price=2).complete(HELLO)
    assert reply.cost == pytest.approx(reply.tokens * 2e-6)


def test_a_dotenv_file_is_not_read(tmp_path):
    (tmp_path / ".env").write_text("FOUND_IN_DOTENV=1\n")
    code = "import os, acon.models.hosted; print('FOUND_IN_DOTENV' in os.environ)"
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=clean).strip() == b"False"


def test_a_model_that_was_downloaded_needs_no_network(tmp_path, monkeypatch):
    from acon.models.local import engine

    cache = tmp_path / "models--someone--tiny"
    (cache / "snapshots/abc").mkdir(parents=True)
    (cache / "snapshots/abc/tiny.gguf").touch()
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text("abc")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("It asked the Hub."))
    path = cache / "snapshots/abc/tiny.gguf"
    assert engine.fingerprint("local/someone/tiny/tiny.gguf") == engine.fingerprint(f"local/{path}")


def test_a_real_local_model_answers_and_calls_tools():
    model = Model(ModelSettings(model="local/HuggingFaceTB/SmolLM2-135M-Instruct", window=512))
    question = [{"role": "user", "content": "What is the capital of France?"}]
    assert "Paris" in model.complete(question, temperature=0, max_tokens=12).message["content"]
    shape = {"type": "object", "properties": {"door": {"enum": ["red", "blue"]}}, "required": ["door"]}
    history = [
        {"role": "user", "content": "Open the door that the sign names."},
        {"role": "assistant", "content": None, "tool_calls": [tool_call("1", "read_sign", {})]},
        {"role": "tool", "tool_call_id": "1", "content": "Use the blue door."},
    ]
    tools = [{"type": "function", "function": {"name": "open", "parameters": shape}}]
    [call] = calls_of(model.complete(history, tools=tools, tool_choice="required", temperature=0).message)
    assert (call.tool, call.arguments) == ("open", {"door": "blue"})
    with pytest.raises(ContextOverflowError):
        model.complete([{"role": "user", "content": "word " * 600}])


def test_a_real_local_summarizer_that_ran_on_is_held_to_one_sentence(monkeypatch):
    from acon.models.local import engine

    def cut_off_at_first(settings, request):
        replies.append(complete(settings, request if replies else {**request, "max_tokens": 3}))
        return replies[-1]

    complete, replies = engine._complete, []
    monkeypatch.setattr(engine, "_complete", cut_off_at_first)
    small = compressor("local/HuggingFaceTB/SmolLM2-135M-Instruct", budget=400)
    result = small.compress([*opening(), *steps(5)])
    assert result.status == "compressed"
    assert [reply.finish for reply in replies] == ["length", "stop"]
    assert re.fullmatch(r"The user (?:[^.]|\.\S)+\.", result.summary)
