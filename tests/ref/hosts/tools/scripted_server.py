"""An MCP server on stdio that misbehaves to order: `scripted_server.py LOG SETTINGS`.

A call's `steps` argument lists what to do. The settings replace the steps of other methods.
"""

import json
import os
import sys
import time

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}


def steps_for(message, settings):
    method, params = message.get("method"), message.get("params", {})
    usual = {
        "initialize": [{"result": HELLO}],
        "tools/list": [{"result": {"tools": [{"name": n} for n in settings.get("tools", ["t"])]}}],
        "tools/call": params.get("arguments", {}).get("steps"),
    }
    return settings.get(params.get("cursor", method), usual.get(method)) or []


def encoded(step, message):
    """A message answers the request unless it has an `id` of its own, or `"id": "none"`."""
    reply = {"jsonrpc": "2.0", "id": message.get("id"), **step}
    return json.dumps({key: value for key, value in reply.items() if value != "none"})


def follow(step, message):
    match step:
        case ["sleep", seconds]:
            time.sleep(seconds)
        case ["exit", code]:
            os._exit(code)
        case ["stderr", text]:
            print(os.path.expandvars(text), file=sys.stderr, flush=True)
        case ["stdout", text]:
            print(text, flush=True)
        case ["spawn"]:
            import subprocess

            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
            print(json.dumps({"child": child.pid}), file=log)
        case _:
            print(os.path.expandvars(encoded(step, message)), flush=True)


if __name__ == "__main__":
    settings = json.loads(sys.argv[2])
    with open(sys.argv[1], "a", buffering=1, encoding="utf-8") as log:
        print(json.dumps({"pid": os.getpid(), "cwd": os.getcwd(), "env": [*os.environ]}), file=log)
        for line in sys.stdin.buffer:
            log.write(line.decode())
            message = json.loads(line)
            for step in steps_for(message, settings):
                follow(step, message)
        print(json.dumps({"method": "end of input"}), file=log)
