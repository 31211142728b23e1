"""Model calls through the Vercel AI SDK, which runs in one Node process beside this one."""

import json
import subprocess
import threading
from concurrent.futures import Future
from itertools import count
from pathlib import Path

import msgspec

from sdks.calls import Call, Reply

_HERE = Path(__file__).resolve().parent
_PACKAGES = _HERE.parents[2] / "tests"
"""The folder that has `node_modules`."""


class Sidecar:
    """Calls and replies are numbered lines of JSON, so that the calls of a fan-out can overlap."""

    def __init__(self) -> None:
        # A script that is given as text finds its packages from the working directory.
        script = (_HERE / "vercel.mjs").read_text(encoding="utf-8")
        self._node = subprocess.Popen(
            ["node", "--input-type=module", "--eval", script],
            cwd=_PACKAGES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._numbers, self._writing = count(), threading.Lock()
        self._awaited: dict[int, Future[Reply]] = {}
        threading.Thread(target=self._read, daemon=True).start()

    def ask(self, call: Call) -> Reply:
        assert self._node.stdin
        with self._writing:
            number = next(self._numbers)
            reply = self._awaited[number] = Future()
            line = json.dumps([number, msgspec.to_builtins(call)])  # Node ends a line at U+2028.
            self._node.stdin.write(f"{line}\n".encode("ascii"))
            self._node.stdin.flush()
        return reply.result()

    def _read(self) -> None:
        for line in self._node.stdout or ():
            number, reply = msgspec.json.decode(line, type=tuple[int, Reply])
            self._awaited.pop(number).set_result(reply)
        for awaited in list(self._awaited.values()):
            awaited.set_exception(RuntimeError("node has exited; run `make tests/node_modules`"))
