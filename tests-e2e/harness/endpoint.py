"""The OpenAI-compatible endpoint on loopback that Hermes talks to. It records every request."""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

from .script import Reply, Scripts
from .transcript import Request


@dataclass(frozen=True, slots=True)
class Response:
    body: bytes
    content_type: str = "application/json"
    status: int = 200


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def answer(self, request: Request, scripts: Scripts) -> Response: ...


def completion(reply: Reply, request: Request) -> Response:
    """The reply as a chat completion, streamed if the request asks for that."""
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{uuid.uuid4().hex[:16]}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps(args)},
            }
            for index, (tool, args) in enumerate(reply.calls)
        ]
    choice = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": "scripted", "created": 0, "model": request.body.get("model"), "usage": usage}
    if request.body.get("stream"):
        chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return Response(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode(), "text/event-stream")
    whole = head | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    return Response(json.dumps(whole).encode())


class Endpoint:
    """Hermes' model, and also its HTTP proxy: a request for any other host ends here, refused."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.scripts = Scripts()
        self.requests: list[Request] = []
        self.refused_hosts: list[str] = []
        self.failures: list[Exception] = []
        """Raised by a step of a script; the runner raises them again in the test."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.port: int = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request: Request) -> Response:
        self.requests.append(request)
        try:
            return self.model.answer(request, self.scripts)
        except Exception as failure:  # noqa: BLE001
            self.failures.append(failure)
            return completion(Reply("The model failed."), request)


def _handler(endpoint: Endpoint) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path != "/v1/chat/completions":
                self.do_GET()
                return
            self._send(endpoint.answer(Request(raw, json.loads(raw))))

        def do_GET(self) -> None:
            if self.path.startswith("/"):
                self._send(Response(b"{}", status=404))
            else:
                endpoint.refused_hosts.append(self.path)
                self._send(Response(b"{}", status=403))

        do_CONNECT = do_HEAD = do_GET

        def _send(self, response: Response) -> None:
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(response.body)))
            try:
                self.end_headers()
                self.wfile.write(response.body)
            except ConnectionError:
                self.close_connection = True  # Hermes was interrupted or cut off.

        def log_message(self, format: str, *args: Any) -> None:
            """Stay quiet."""

    return Handler
