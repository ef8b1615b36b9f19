"""A scripted model behind HTTP, for tests and cost benchmarks. It says nothing about quality."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Call:
    body: dict[str, Any]

    @property
    def job(self) -> str:
        """Proposal, Answers, Facts, Insights or Chat."""
        if schema := self.body.get("response_format", {}).get("json_schema"):
            return str(schema["name"])
        titles = re.findall(r'"title": "(\w+)"', str(self.body["messages"][0].get("content")))
        return str(titles[-1]) if titles else "Chat"

    @property
    def task(self) -> str:
        """The last message: all that is not instructions and examples."""
        return str(self.body["messages"][-1].get("content"))

    @property
    def tokens(self) -> int:
        """Four characters each, as the peers were counted."""
        return sum(len(message.get("content") or "") for message in self.body["messages"]) // 4

    @property
    def lines(self) -> dict[int, str]:
        return {int(n): text for n, text in re.findall(r"^\[(\d+)\] (.*)", self.task, re.M)}

    @property
    def listed(self) -> dict[int, str]:
        """Known questions, or earlier insights."""
        return {int(n): text for n, text in re.findall(r"^\((\d+)\) (.*)", self.task, re.M)}

    @property
    def questions(self) -> list[str]:
        return re.findall(r"^Question \d+ \(\w+\): (.*)", self.task, re.M)


@dataclass
class Raw:
    """An HTTP reply as it stands, where a script does not want a well-formed completion."""

    status: int
    body: object
    """JSON; or an iterator of it, for server-sent events."""
    headers: dict[str, str] = field(default_factory=dict)


Script = Callable[[Call], object]


@dataclass
class ScriptedModel:
    script: Script
    url: str = ""
    calls: list[Call] = field(default_factory=list)

    def answer(self, body: dict[str, Any]) -> Raw:
        self.calls.append(call := Call(body))
        reply = self.script(call)
        if isinstance(reply, Raw):
            return reply
        if body.get("stream"):
            return Raw(
                200, streamed(re.findall(r"\s*\S+", reply) if isinstance(reply, str) else reply)
            )
        content = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        usage = {"prompt_tokens": call.tokens, "completion_tokens": len(content) // 4}
        return Raw(200, {"choices": [choice], "usage": usage})


def streamed(pieces: Any) -> Iterator[object]:
    for piece in pieces:
        yield {"choices": [{"index": 0, "delta": {"content": piece}, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield "[DONE]"


@contextmanager
def scripted_model(script: Script) -> Iterator[ScriptedModel]:
    model = ScriptedModel(script)
    listed = Raw(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})
    with json_server(lambda _method, _path, body: model.answer(body) if body else listed) as url:
        model.url = f"{url}/v1"
        yield model


@contextmanager
def json_server(answer: Callable[[str, str, Any], Raw]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(self.command, self.path, json.loads(sent or "null"))
            parts: Iterable[bytes]
            if isinstance(reply.body, Iterator):
                headers = {"Content-Type": "text/event-stream"}
                data = (p if isinstance(p, str) else json.dumps(p) for p in reply.body)
                parts = (f"data: {text}\n\n".encode() for text in data)
            else:
                parts = [content := json.dumps(reply.body).encode()]
                headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
            with suppress(ConnectionError):  # The caller may have been killed meanwhile.
                self.send_response(reply.status)
                for name, value in (headers | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                for part in parts:
                    self.wfile.write(part)

        do_GET = do_DELETE = do_PUT = do_POST

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
