"""The reference as a worker, with the fault that the file given as its first argument holds.

A fault is code that may change `request` and `artifact`, and define `after(stderr)`. For the one
request, `patch(owner, name, new)` replaces an attribute, and `@wrap(owner, name)` replaces a
function by one that gets the original first.
"""

import io
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from ingot_ref import adapter

undo = ExitStack()


def patch(owner, name, new):
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, new)


def wrap(owner, name):
    original = getattr(owner, name)
    return lambda new: patch(owner, name, lambda *args, **named: new(original, *args, **named))


for line in sys.stdin:
    path = Path(line.rstrip("\n"))
    request = json.loads(path.read_bytes())
    artifact = json.loads(Path(request["artifact"]).read_bytes())
    names = {"request": request, "artifact": artifact, "os": os, "Path": Path, "times": 1}
    names |= {"patch": patch, "wrap": wrap}
    with undo:
        is_probe = artifact["agent"] == "conformance.Hello"
        if not is_probe:
            exec(Path(sys.argv[1]).read_text(), names)
        path.write_text(json.dumps(request))
        Path(request["artifact"]).write_text(json.dumps(artifact))
        for _ in range(names["times"]):
            held = io.BytesIO()
            code = adapter.serve(str(path), held if "after" in names else sys.stderr.buffer)
    written = names["after"](held.getvalue()) if "after" in names else b""
    sys.stderr.buffer.write(written + b'{"done":%d}\n' % code)
    sys.stderr.buffer.flush()
