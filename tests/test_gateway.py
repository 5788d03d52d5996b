from contextlib import closing

import openai
import pytest

from acon.models.reply import Reply
from acon.server.gateway import Gateway
from acon.trajectory.messages import tool_call

HELLO = [{"role": "user", "content": "Hello"}]
MESSAGE = {
    "role": "assistant",
    "content": "你好\n\ndata: [DONE]",
    "tool_calls": [tool_call("a", "read", {"page": 1}), tool_call("b", "read", {"page": 2})],
}


@pytest.fixture
def gateway():
    with closing(Gateway()) as running:
        yield running


def ask(gateway, key, **options):
    client = openai.OpenAI(base_url=gateway.url, api_key=key)
    return client.chat.completions.create(model="any", messages=HELLO, **options)


def test_a_stream_carries_text_parallel_calls_and_usage(gateway):
    with gateway.opened(lambda _: Reply(MESSAGE, "tool_calls", 7, 3)) as key:
        said, finish, usage = ask(gateway, key, stream=True, stream_options={"include_usage": True})
    delta = said.choices[0].delta
    assert delta.content == MESSAGE["content"]
    assert [(call.index, call.id) for call in delta.tool_calls] == [(0, "a"), (1, "b")]
    assert (finish.choices[0].finish_reason, usage.usage.total_tokens) == ("tool_calls", 10)


def test_a_key_opens_its_own_run_and_only_while_it_lasts(gateway):
    with (
        gateway.opened(lambda _: Reply({"role": "assistant", "content": "one"})) as one,
        gateway.opened(lambda _: Reply({"role": "assistant", "content": "two"})) as two,
    ):
        assert [ask(gateway, key).choices[0].message.content for key in (two, one)] == ["two", "one"]
    with pytest.raises(openai.AuthenticationError):
        ask(gateway, one)


def test_an_agent_chooses_how_the_model_answers_but_not_where_it_is(gateway, server):
    requests = []
    with gateway.opened(lambda request: requests.append(request) or Reply(MESSAGE)) as key:
        ask(gateway, key, temperature=0, user="run-17", extra_body={"base_url": server.url})
        with pytest.raises(openai.BadRequestError, match="one choice"):
            ask(gateway, key, n=2)
    assert requests == [{"messages": HELLO, "temperature": 0}]
