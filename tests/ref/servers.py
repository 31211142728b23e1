"""A real HTTP server on loopback, which follows a script, and each vendor's stream."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-fake-0123456789abcdef"
CUT = object()
"""In a response: drop the connection in the middle of the body."""
STALL = object()
"""In a response: send nothing more until the test ends."""
SLOW_HEADERS = object()
"""In place of a response: send one header after another, and never a body."""


@dataclass
class Response:
    parts: list
    """Bytes to send as one chunk, seconds to wait, `CUT` or `STALL`."""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


def event(data):
    return f"data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def refusal(status, message="no", headers=None, **details):
    body = json.dumps({"error": {"message": message, **details}}).encode()
    return Response([body], status, {"content-type": "application/json", **(headers or {})})


def whole(body, status=200, kind="application/json"):
    return Response([json.dumps(body).encode()], status, {"content-type": kind})


def anthropic(*pieces, stop="end_turn"):
    usage = {"input_tokens": 90, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 20}
    events = [
        {"type": "message_start", "message": {"model": "stub-1", "usage": usage}},
        {"type": "ping"},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "hm"}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": p}}
            for p in pieces
        ),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 30}},
        {"type": "message_stop"},
    ]
    return Response([f"event: {data['type']}\n".encode() + event(data) for data in events])


def openai(*pieces, stop="stop"):
    cached = {"prompt_tokens_details": {"cached_tokens": 20}}
    usage = {"prompt_tokens": 120, "completion_tokens": 30, **cached}
    events = [
        {"model": "stub-1", "choices": [{"delta": {"role": "assistant", "content": None}}]},
        *({"choices": [{"delta": {"content": p}}], "usage": None} for p in pieces),
        {"choices": [{"delta": {}, "finish_reason": stop}]},
        {"choices": [], "usage": usage},
    ]
    return Response([*map(event, events), b"data: [DONE]\n\n"])


def google(*pieces, stop="STOP"):
    usage = {
        "promptTokenCount": 120,
        "cachedContentTokenCount": 20,
        "candidatesTokenCount": 18,
        "thoughtsTokenCount": 12,
    }
    events = [
        {"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}]}}]},
        *({"candidates": [{"content": {"parts": [{"text": p}]}}]} for p in pieces),
        {"candidates": [{"finishReason": stop}], "usageMetadata": usage, "modelVersion": "stub-1"},
    ]
    return Response([event(data).replace(b"\n", b"\r\n") for data in events])


STREAMS = {"anthropic": anthropic, "openai": openai, "google": google}


def up_to(text, response, then):
    """`response` as far as the event that holds `text`, and then something else."""
    end = next(i for i, part in enumerate(response.parts) if text.encode() in part)
    return Response([*response.parts[: end + 1], *then])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(Received(self.path, headers, body))
        if self.server.reply:
            response = self.server.reply(body["messages"][-1]["content"])
        else:
            response = (
                self.server.script.pop(0) if self.server.script else refusal(418, "unscripted")
            )
        self.close_connection = True
        if response is STALL:
            self.server.closing.wait()
        elif response is SLOW_HEADERS:
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n")
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b"x-padding: 1\r\n")
        elif response is not CUT:
            with suppress(OSError):  # The client may hang up first.
                self._send(response)

    def _send(self, response):
        self.send_response(response.status)
        framing = {"transfer-encoding": "chunked", "connection": "close"}
        for name, value in {**response.headers, **framing}.items():
            self.send_header(name, value)
        self.end_headers()
        for part in [*response.parts, b""]:
            if part is CUT:
                return
            if isinstance(part, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
            elif self.server.closing.wait(None if part is STALL else part):
                return

    def log_message(self, *arguments):
        pass


class ModelServer(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.reply = None
        """In place of the script: a function from an OpenAI prompt to its response."""
        self.received = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *details):
        self.closing.set()
        self.shutdown()
        self.server_close()
