"""A new wire protocol is one class and one line, and then works in the gateway and the proxy."""

import json
from contextlib import closing

import pytest
from pydantic import BaseModel

from acon.cli.serve import start_proxy
from acon.logs.read import read_logs
from acon.models.reply import Reply
from acon.server.gateway import Gateway
from acon.trajectory.protocols import PROTOCOLS
from acon.trajectory.protocols.interface import WireProtocol
from acon.trajectory.tokens import count_request
from acon.workspace.folder import Folder
from tests.histories import opening, steps
from tests.test_serve import HELLO, send


class AskRequest(BaseModel):
    rules: str
    turns: list[dict]


class Ask(WireProtocol):
    name, path, request_schema = "Ask", "/ask", AskRequest
    history_field, system_field = "turns", "rules"

    def to_chat(self, body):
        return {"messages": [{"role": "system", "content": body["rules"]}, *body["turns"]]}

    def write_reply(self, reply, request):
        return {"answer": reply.message["content"]}

    def write_error(self, status, message, code):
        return {"problem": message}


@pytest.fixture(autouse=True)
def registered():
    PROTOCOLS.append(Ask())
    yield
    PROTOCOLS.pop()


def test_the_gateway_speaks_it():
    def echo(request):
        return Reply({"role": "assistant", "content": json.dumps(request["messages"][1:])})

    with closing(Gateway()) as gateway, gateway.opened(echo) as key:
        headers, body = {"Authorization": f"Bearer {key}"}, {"rules": "Be brief.", "turns": HELLO}
        assert send(gateway.port, body, headers, "/v1/ask") == (200, {"answer": json.dumps(HELLO)})
        assert "rules" in send(gateway.port, {"turns": HELLO}, headers, "/v1/ask")[1]["problem"]


def test_the_proxy_compresses_and_records_it(acon, server, tmp_path):
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", 1000)
    options = {"host": "127.0.0.1", "port": 0, "key": None, "max_bytes": 10**6, "tell": print}
    body = {"rules": "Be brief.", "turns": [*opening()[1:], *steps(20)]}
    with closing(start_proxy(Folder(tmp_path), record=tmp_path / "logs", **options)) as proxy:
        assert send(proxy.port, body, path="/v1/ask")[1]["answer"]
    asked = server.requests[-1]["messages"]
    assert asked[0]["content"] == "Be brief." and count_request(asked, None) <= 1000
    (recorded,) = read_logs([tmp_path / "logs"])
    tail = recorded.messages[recorded.compactions[0].kept_from : -1]
    assert [m.get("content") or "" for m in asked[-len(tail) :]] == [m["content"] for m in tail]
    assert tail[0]["role"] == "assistant"
