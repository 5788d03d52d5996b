"""What LiteLLM and DSPy make of providers' answers, which a server on loopback gives in their place."""

import json

import dspy
import pytest

from acon.errors import AconError
from acon.files import validate
from acon.models.journal import Journal
from acon.models.model import Model
from acon.models.reply import ContextOverflowError, ModelError, ModelSetupError, TransientError
from acon.models.settings import ModelSettings
from acon.optimize.programs import run_module
from acon.parallel import parallel_map
from tests.model_server import ModelServer, Raw, completion
from tests.test_models import HELLO, model_at

CLAUDE = "anthropic/claude-sonnet-4-5"
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
THOUGHT = {"type": "thinking", "thinking": "Read it first.", "signature": "signed"}


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "hunter2-hunter2\r\n")
    return lambda name="openai/m", **settings: model_at(server, model=name, api_key_env="MY_KEY", **settings)


def failure(status, message, headers=None, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}, indent=2), headers or {})


def claude(*content, stop="end_turn"):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 5}
    head = {"id": "x", "type": "message", "role": "assistant", "model": "claude"}
    return Raw(body=json.dumps({**head, "content": content, "stop_reason": stop, "usage": usage}))


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("openai/m", failure(401, "Bad key hunter2-hunter2"), r"Bad key \[MY_KEY\]\nCheck .* MY_KEY"),
        ("xai/m", failure(400, "Incorrect API key provided"), "MY_KEY"),
        ("gemini/m", failure(400, "API key not valid."), "API key not valid.*\n.*MY_KEY"),
        ("openai/m", failure(403, "Project p does not have access to model m"), "model's name"),
        ("openai/m", failure(400, "Invalid model name passed in model=m."), "model's name"),
        ("openrouter/a/m", failure(400, "a/m is not a valid model ID"), "model's name"),
        ("deepseek/m", failure(400, "Model Not Exist"), "model's name"),
        ("openai/m", Raw(405), "api_base"),
        ("openai/m", failure(429, "You exceeded your current quota.", code="insufficient_quota"), "credit"),
        (CLAUDE, failure(400, "Your credit balance is too low."), "Add credit"),
    ],
)
def test_a_wrong_key_or_name_or_an_empty_account_stops_at_once(server, model, name, answer, words):
    server.respond = lambda _: answer
    with pytest.raises(ModelSetupError, match=words):
        model(name).complete(HELLO)
    assert len(server.requests) == 1


def test_a_missing_key_stops_at_once(server, monkeypatch):
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelSetupError, match="usually in GEMINI_API_KEY"):
        model_at(server, model="gemini/m").complete(HELLO)


def test_a_web_page_is_a_wrong_address(server, model):
    server.respond = lambda _: Raw(200, "<html></html>", {"Content-Type": "text/html"})
    with pytest.raises(ModelSetupError, match="api_base"):
        model(journal=Journal(":memory:"), attempts=1).complete(HELLO)


@pytest.mark.parametrize(
    ("name", "answer", "kind"),
    [
        ("openai/m", failure(400, "Your input exceeds the context window."), ContextOverflowError),
        ("openai/m", failure(429, "Request too large for m on tokens per min"), ContextOverflowError),
        (CLAUDE, failure(413, "Too many bytes", type="request_too_large"), ContextOverflowError),
        (CLAUDE, failure(400, "prompt is too long"), ContextOverflowError),
        (CLAUDE, failure(529, "Overloaded"), TransientError),
        ("deepseek/m", completion("Half of", "insufficient_system_resource"), TransientError),
        ("openrouter/a/m", failure(403, "Your input was flagged for violence"), ModelError),
    ],
)
def test_other_failures_concern_one_call(server, model, name, answer, kind):
    server.respond = lambda _: answer
    with pytest.raises(ModelError) as raised:
        model(name, attempts=1).complete(HELLO)
    assert raised.type is kind


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("openai/m", failure(429, "Slow down.", {"Retry-After": "1.5"})),
        (CLAUDE, failure(429, "Slow down.", {"Retry-After": "1.5"})),
        ("gemini/m", failure(429, "You exceeded your current quota.\nPlease retry in 1.5s.")),
    ],
)
def test_the_wait_that_a_provider_asks_for_is_kept(server, model, monkeypatch, name, answer):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    server.respond = lambda _: answer
    with pytest.raises(TransientError):
        model(name, attempts=2).complete(HELLO)
    assert waits == [1.5]


def test_a_reasoning_model_gets_its_own_kind_of_limit(server, model):
    model("openai/gpt-5-mini").complete(HELLO, max_tokens=4096, temperature=0)
    assert server.requests == [{"model": "gpt-5-mini", "messages": HELLO, "max_completion_tokens": 4096}]


def test_tools_are_never_dropped(server, model):
    model("sambanova/unlisted").complete(HELLO, tools=TOOLS)
    assert server.requests[0]["tools"] == TOOLS


@pytest.mark.parametrize(
    "params", [{"reasoning_effort": "high"}, {"thinking": {"type": "enabled", "budget_tokens": 8000}}]
)
def test_claude_has_room_to_think_and_gets_its_thinking_back(server, model, params):
    use = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    server.respond = lambda _: claude(THOUGHT, use, stop="tool_use")
    thinker = model(CLAUDE, params=params)
    reply = thinker.complete(HELLO, tools=TOOLS, max_tokens=4096, temperature=0)
    assert (reply.finish, reply.prompt_tokens) == ("tool_calls", 110)
    thinker.complete(
        [*HELLO, reply.message, {"role": "tool", "tool_call_id": "a", "content": "x"}], tools=TOOLS
    )
    first, second = server.requests
    assert first["max_tokens"] == first["thinking"]["budget_tokens"] + 4096
    assert "temperature" not in first
    assert second["messages"][1]["content"] == [THOUGHT, use]


def test_an_endpoint_from_the_environment_never_gets_anothers_answer(server, monkeypatch):
    journal = Journal(":memory:")
    monkeypatch.setenv("OPENAI_API_KEY", "any")

    def ask(url):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        return Model(ModelSettings(model="openai/m"), journal=journal).complete(HELLO).whole_text()

    first = ask(server.url)
    with ModelServer(lambda _: "From the other one.") as other:
        assert ask(other.url) == "From the other one."
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        assert ask(server.url) == first
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"extra_headers": {"Authorization": "Bearer hunter2"}}, "api_key_env"),
        ({"aws_secret_access_key": "hunter2"}, "api_key_env"),
        ({"timeout": 5}, "move it out"),
        ({"stream": True}, "remove it"),
    ],
)
def test_params_that_would_leak_or_break_every_call_are_refused(params, words):
    with pytest.raises(AconError, match=words):
        validate(ModelSettings, {"model": "openai/m", "params": params}, "acon.toml")


def test_half_an_emoji_does_not_stop_a_call(server, model):
    server.respond = lambda _: '{"answer": "Fine."}'
    model().complete([{"role": "user", "content": "Café \ud83d"}])
    assert (
        run_module(dspy.Predict("question -> answer"), model(), "", question="Café \ud83d").answer == "Fine."
    )
    assert all("Café ?" in request["messages"][-1]["content"] for request in server.requests)


def test_programs_side_by_side_keep_their_own_models_and_leave_no_trace(server, model):
    server.respond = lambda request: json.dumps({"answer": request["model"]})
    names, traced = [f"m{number}" for number in range(8)], len(dspy.settings.trace)
    module, models = dspy.Predict("question -> answer"), [model(f"openai/{name}") for name in names]
    assert parallel_map(lambda one: run_module(module, one, "", question="Who?").answer, models, 8) == names
    assert len(dspy.settings.trace) == traced
