import http.client
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler

import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acon.cli.serve import start_proxy
from acon.logs.read import read_logs
from acon.playbook.guideline_file import read_guideline
from acon.server import proxy as proxy_module
from acon.trajectory.messages import tool_call
from acon.trajectory.tokens import count_request
from acon.workspace.folder import Folder
from tests import rollout_world as world
from tests.histories import opening, step, steps
from tests.model_server import Raw, completion
from tests.rollout_setup import BUDGET, ROOT, TASK, eventually

HELLO = [{"role": "user", "content": "Hello"}]


def events_for(answer):
    """The answer as a provider streams it, three characters at a time."""
    choice = json.loads(completion(answer).body)["choices"][0]
    text, deltas = choice["message"]["content"] or "", [{"role": "assistant"}]
    deltas += [{"content": text[at : at + 3]} for at in range(0, len(text), 3)]
    for call in choice["message"].get("tool_calls", ()):
        function = call["function"]
        deltas.append({"tool_calls": [{**call, "index": 0, "function": {**function, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": 0, "function": {"arguments": c}}]} for c in function["arguments"]
        ]
    choices = [
        *({"delta": delta} for delta in deltas),
        {"delta": {}, "finish_reason": choice["finish_reason"]},
    ]
    head = {"id": "x", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    chunks = [json.dumps({**head, "choices": [{"index": 0, **choice}]}) for choice in choices]
    return [f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]]


def respond(request):
    answer = world.respond(request)
    if request.get("stream"):
        return Raw(body="".join(events_for(answer)), headers={"Content-Type": "text/event-stream"})
    return answer


@pytest.fixture
def start(acon, server, tmp_path):
    server.respond = respond

    def start(model="openai/m", toml="", **options):
        acon("init", "--model", model, "--api-base", server.url, "--context-budget", BUDGET)
        with (tmp_path / "acon.toml").open("a") as file:
            file.write(f"attempts = 1\n{toml}\n")
        told = []
        usual = {"host": "127.0.0.1", "port": 0, "key": None, "max_bytes": 200_000, "record": None}
        proxy = stack.enter_context(
            closing(start_proxy(Folder(tmp_path), tell=told.append, **usual | options))
        )
        proxy.told = told
        proxy.client = stack.enter_context(openai.OpenAI(base_url=proxy.url, api_key="mine", max_retries=0))
        return proxy

    with ExitStack() as stack:
        yield start


def chat_through(client, stream=False, **options):
    def chat(messages, tools=openai.omit):
        asked = {"model": "any", "messages": messages, "tools": tools, **options}
        if not stream:
            return client.chat.completions.create(**asked).choices[0].message.model_dump(exclude_none=True)
        with client.chat.completions.stream(**asked) as events:
            return (
                events.until_done()
                .current_completion_snapshot.choices[0]
                .message.model_dump(exclude_none=True)
            )

    return chat


def send(port, body, headers=None, path="/v1/chat/completions"):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        text = body if isinstance(body, str | None) else json.dumps(body)
        connection.request("POST" if body else "GET", path, text, headers or {})
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["openai/m", "hosted_vllm/m"])
def test_the_official_client_gets_a_compressed_conversation_that_collect_can_read(
    start, server, tmp_path, model, stream
):
    proxy = start(model, record=tmp_path / "logs")
    world.agent(TASK, chat_through(proxy.client, stream, extra_headers={"X-Acon-Task": "t"}))
    asked = [request for request in server.requests if request.get("tools")]
    assert len(asked) == world.PAGES + 1 and {request["model"] for request in asked} == {"m"}
    assert max(count_request(request["messages"], request["tools"]) for request in asked) <= BUDGET
    (recorded,) = read_logs([tmp_path / "logs"])
    assert (recorded.task, len(recorded.messages), recorded.messages[-1]["content"]) == ("t", 19, "no idea")
    assert len(recorded.compactions) == len(server.requests) - len(asked) > 0


def test_a_compaction_is_recorded_when_its_request_had_to_be_sent_again(start, server, tmp_path):
    def flaky(request):
        is_first_try = request.get("tools") and server.requests.count(request) == 1
        return Raw(503, headers={"Retry-After-Ms": "1"}) if is_first_try else respond(request)

    proxy, server.respond = start(record=tmp_path / "logs"), flaky
    world.agent(TASK, chat_through(proxy.client.with_options(max_retries=1)))
    (recorded,) = read_logs([tmp_path / "logs"])
    assert len(recorded.compactions) == sum("tools" not in request for request in server.requests) > 0


def test_a_proxy_pointed_at_itself_says_so(start, monkeypatch):
    proxy = start()
    monkeypatch.setattr(proxy._upstream, "_url", proxy.url)
    with pytest.raises(openai.BadRequestError, match="pointed at itself"):
        chat_through(proxy.client)(HELLO)


def test_nothing_is_recorded_unless_asked(start, tmp_path):
    proxy = start()
    before = set(tmp_path.rglob("*"))
    world.agent(TASK, chat_through(proxy.client))
    assert set(tmp_path.rglob("*")) == before


def test_tokens_arrive_as_they_are_written_and_a_broken_stream_is_an_error(start, server, tmp_path):
    seen = threading.Event()

    class Trickle(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 9999\r\n\r\n"
            )
            self.wfile.write(events_for("Hello")[1].encode())
            server.was_seen = seen.wait(10)

    server.RequestHandlerClass = Trickle
    chunks = start(record=tmp_path / "logs").client.chat.completions.create(
        model="m", messages=HELLO, stream=True
    )
    assert next(chunks).choices[0].delta.content == "Hel"
    seen.set()
    with pytest.raises(openai.APIError, match="connection"):
        next(chunks)
    assert server.was_seen and not list((tmp_path / "logs").iterdir())


@pytest.mark.parametrize("model", ["openai/m", "hosted_vllm/m"])
def test_a_providers_error_passes_through_without_its_key(start, server, monkeypatch, model):
    monkeypatch.setenv("MY_KEY", "the-provider-key")
    proxy = start(model, 'api_key_env = "MY_KEY"')
    server.respond = lambda _: Raw(
        429, '{"error": {"message": "Slow down, the-provider-key"}}', {"Retry-After": "7"}
    )
    with pytest.raises(openai.RateLimitError, match="Slow down") as raised:
        chat_through(proxy.client)(HELLO)
    assert "the-provider-key" not in raised.value.response.text and len(server.requests) == 1
    assert raised.value.response.headers["Retry-After"] == "7"


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_under_status_200_loses_the_key_too(start, server, monkeypatch, stream):
    monkeypatch.setenv("OPENAI_API_KEY", "the-provider-key")
    proxy, error = start(), '{"error": {"message": "No credit on the-provider-key"}}'
    events = Raw(body=f"data: {error}\n\n", headers={"Content-Type": "text/event-stream"})
    server.respond = lambda _: events if stream else Raw(body=error)
    answer = proxy.client.chat.completions.with_raw_response.create(model="m", messages=HELLO, stream=stream)
    assert b"No credit on [key]" in answer.http_response.read()


def test_a_stand_in_for_a_key_does_not_garble_errors(start, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    proxy, server.respond = start(), lambda _: Raw(400, '{"error": {"code": "context_length_exceeded"}}')
    assert send(proxy.port, {"messages": HELLO})[1]["error"]["code"] == "context_length_exceeded"


def test_no_key_reaches_a_recording(start, server, monkeypatch, tmp_path):
    keys = ["the-provider-key", "open-sesame-door", "ghp_" + "a1B2" * 9]
    monkeypatch.setenv("OPENAI_API_KEY", keys[0])
    proxy, server.respond = start(key=keys[1], record=tmp_path / "logs"), lambda _: f"Saw {' '.join(keys)}"
    messages = [*opening(), *step(" ".join(keys)), *steps(12)]
    headers = {"Authorization": f"Bearer {keys[1]}", "X-Acon-Task": keys[0]}
    assert send(proxy.port, {"messages": messages}, headers)[0] == 200
    (recorded,) = read_logs([tmp_path / "logs"])
    (stored,) = (path.read_text() for path in (tmp_path / "logs").iterdir())
    assert "Saw [key]" in recorded.compactions[0].summary and not any(key in stored for key in keys)


def test_the_summarizers_key_and_the_clients_do_not_reach_a_recording(start, monkeypatch, tmp_path):
    keys = ['the-"summary"-writer', "what-the-client-holds", "of-another-provider"]
    monkeypatch.setenv("WRITER", keys[0])
    monkeypatch.setenv("MISTRAL_API_KEY", keys[2])
    toml = '[models.compressor]\nmodel = "openai/s"\napi_key_env = "WRITER"'
    proxy = start(toml=toml, record=tmp_path / "logs")
    call = {"role": "assistant", "tool_calls": [tool_call("a", "try", {keys[1]: keys})]}
    messages = [*HELLO, call, {"role": "tool", "tool_call_id": "a", "content": " ".join(keys)}]
    assert send(proxy.port, {"messages": messages}, {"Authorization": f"Bearer {keys[1]}"})[0] == 200
    (stored,) = (path.read_text() for path in (tmp_path / "logs").iterdir())
    assert stored.count("[key]") == 7 and not any(key[-6:] in stored for key in keys)


def test_recorded_runs_of_one_request_are_one_task(start, server, tmp_path):
    proxy, server.respond = start(record=tmp_path / "logs"), lambda _: f"Reply {len(server.requests)}."
    for customer in (7, 7, 7, 8):
        messages = [{"role": "user", "content": f"Fetch the order of customer {customer} and bring it here."}]
        for _ in range(2):
            messages += [chat_through(proxy.client)(messages), {"role": "user", "content": "Go on."}]
    runs = list(read_logs([tmp_path / "logs"]))
    assert len({run.id for run in runs}) == 4
    assert sorted(Counter(run.task for run in runs).values()) == [1, 3]


@pytest.mark.parametrize("failure", [401, 503, "hang"])
def test_a_request_fits_and_goes_on_while_the_summarizer_fails(start, server, tmp_path, failure):
    toml = f'[models.compressor]\nmodel = "openai/s"\napi_base = "{server.url}"\nattempts = 6\n'
    proxy = start(toml=toml + ("timeout = 0.3" if failure == "hang" else ""), record=tmp_path / "logs")
    released = threading.Event()

    def respond(request):
        if request["model"] == "m":
            return "Going on."
        return str(released.wait(60)) if failure == "hang" else Raw(failure)

    server.respond, messages = respond, [*opening(), *steps(12)]
    answer = proxy.client.chat.completions.with_raw_response.create(model="m", messages=messages)
    released.set()
    assert (answer.headers["X-Acon-Status"], answer.parse().choices[0].message.content) == (
        "failed",
        "Going on.",
    )
    (asked,) = (request for request in server.requests if request["model"] == "m")
    assert count_request(asked["messages"], None) <= BUDGET < count_request(messages, None)
    assert len(server.requests) <= 3 and "openai/s" in proxy.told[0]
    (recorded,) = read_logs([tmp_path / "logs"])
    assert len(recorded.messages) == len(messages) + 1 and recorded.compactions


def test_a_promotion_takes_over_and_a_damaged_pointer_does_not(start, server, acon, tmp_path):
    proxy = start()
    (tmp_path / "new.md").write_text("Always keep the walnut.\n")
    folder = Folder(tmp_path)
    folder.versions.add(folder.policy(read_guideline(tmp_path / "new.md")), "edit")
    assert send(proxy.port, None, path="/health") == (200, {"status": "ok", "version": "v1"})
    acon("promote", "v2")
    world.agent(TASK, chat_through(proxy.client))
    assert "Always keep the walnut." in str(server.requests)
    (tmp_path / "playbook" / "current.json").write_text("{")
    answer = proxy.client.chat.completions.with_raw_response.create(model="m", messages=HELLO)
    assert (answer.headers["X-Acon-Version"], answer.headers["X-Acon-Status"]) == ("v2", "unchanged")
    assert proxy.told[0] == "Now serving v2." and "Still serving v2" in proxy.told[1]


def test_a_key_is_checked(start, server):
    proxy = start(key="sesame")
    for headers, status in [
        ({}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Authorization": "Bearer sesame"}, 200),
    ]:
        assert send(proxy.port, {"messages": HELLO}, headers)[0] == status
    assert len(server.requests) == 1 and send(proxy.port, None, path="/health")[0] == 200


def test_what_it_cannot_serve_is_refused_before_any_model_call(start, server):
    proxy = start()
    for body, headers, status in [
        ("{", {}, 400),
        ("[" * 100_000, {}, 400),
        ({"messages": []}, {}, 400),
        ({"messages": [{"content": "no role"}]}, {}, 400),
        ({"messages": [{"role": "user", "content": "x" * 200_000}]}, {}, 413),
        ({"messages": HELLO}, {"Origin": "https://page.example"}, 403),
        ({"messages": HELLO}, {"Host": "page.example"}, 403),
    ]:
        found, answer = send(proxy.port, body, headers)
        assert found == status and answer["error"]["message"]
    assert (
        "Chat Completions"
        in send(proxy.port, {"input": "Hello"}, path="/v1/responses")[1]["error"]["message"]
    )
    assert server.requests == []


SCRAPS = st.recursive(
    st.sampled_from([None, 1, True, "", "text", "tool", "assistant", "\ud800", "long " * 400]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "text", "function", "name", "arguments", "id"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool"])},
    optional={"content": SCRAPS, "tool_calls": SCRAPS, "tool_call_id": SCRAPS},
)


def test_no_request_makes_it_fail(start, tmp_path):
    proxy = start(record=tmp_path / "logs")

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.lists(MESSAGES, max_size=6))
    def check(messages):
        assert send(proxy.port, {"messages": messages})[0] in (200, 400)

    check()


def test_requests_past_its_room_are_told_to_wait(start, server, monkeypatch):
    monkeypatch.setattr(proxy_module, "MAX_BYTES_IN_FLIGHT", 2 * proxy_module.MIN_REQUEST_WEIGHT)
    proxy, release = start(), threading.Event()
    server.respond = lambda _: str(release.wait(10))
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(send, proxy.port, {"messages": HELLO}) for _ in range(2)]
        eventually(lambda: len(server.requests) == 2)
        assert send(proxy.port, {"messages": HELLO})[0] == 429
        release.set()
    assert [future.result()[0] for future in held] == [200, 200]
    assert send(proxy.port, {"messages": HELLO})[0] == 200


def test_the_command_refuses_an_open_address_without_a_key_and_a_port_in_use(start, acon, monkeypatch):
    monkeypatch.delenv("ACON_SERVE_KEY", raising=False)
    port = start().port
    assert "ACON_SERVE_KEY" in acon("serve", "--host", "0.0.0.0", ok=False).err
    assert "Cannot listen" in acon("serve", "--port", port, ok=False).err


def test_the_command_finishes_its_requests_when_told_to_stop(acon, server):
    acon("init", "--model", "openai/m", "--api-base", server.url)
    arguments = [sys.executable, f"{ROOT}/cli.py", "serve", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:

        def stop_first(_):
            process.send_signal(signal.SIGTERM)
            return process.stderr.readline()

        server.respond = stop_first
        try:
            with openai.OpenAI(base_url=process.stdout.readline().split()[-1], api_key="none") as client:
                assert "Finishing" in chat_through(client)(HELLO)["content"]
            assert process.wait(10) == 0
        finally:
            process.kill()
