"""Run a command with a stand-in for a model: `python stand_in.py COMMAND...`.

It is a server on loopback that answers every request for prose with the same text.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from ingot_ref.hosts.redaction import Redactor

REPLY = {
    "model": "stub-1",
    "choices": [{"delta": {"content": "A stand-in's answer."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 10},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(REPLY)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = Redactor().environment() | {
        "OPENAI_API_KEY": "made-up-key",
        "INGOT_OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/",
        "no_proxy": "127.0.0.1",
    }
    sys.exit(subprocess.call(sys.argv[1:], env=environment))
