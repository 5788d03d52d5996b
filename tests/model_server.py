"""An OpenAI-compatible server on loopback whose replies a test scripts."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """An HTTP answer sent as it is."""

    status: int = 200
    body: str = '{"error": {"message": "scripted failure"}}'
    headers: dict = field(default_factory=dict)


def completion(message, finish=None, prompt_tokens=10):
    if isinstance(message, str):
        message = {"content": message}
    written = len(json.dumps(message)) // 4
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": None, **message},
        "finish_reason": finish or ("tool_calls" if message.get("tool_calls") else "stop"),
    }
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": written,
        "total_tokens": prompt_tokens + written,
    }
    body = {
        "id": "x",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }
    return Raw(body=json.dumps(body))


class ModelServer(ThreadingHTTPServer):
    """Set `respond` to a function from a request body to text, an assistant message or a `Raw`."""

    request_queue_size = 256

    def __init__(self, respond=lambda request: "A summary of the earlier steps."):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond = respond
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        if len(sent) < int(self.headers["Content-Length"]):
            raise ConnectionError("the client was killed while sending")
        request = json.loads(sent)
        self.server.requests.append(request)
        answer = self.server.respond(request)
        if not isinstance(answer, Raw):
            answer = completion(answer, prompt_tokens=len(sent) // 4)
        body = answer.body.encode()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
