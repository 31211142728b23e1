"""Ingot's Python target as a backend: build the artifact into a program, then run that.

    ingot-conform --backend "python tools/adapters/ingot_python.py"

It needs `ingot` on PATH. It speaks contract 0.1 and, of the extension, `FEATURES`.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

FAILED = 2
FEATURES = ["memory", "openai", "anthropic"]
if sys.platform != "win32":  # The program asks about a gate only on a terminal.
    FEATURES += ["approvals", "people"]
GATE_PROMPT = b"  allow? [y/N] "
FEATURE_OF = {"tool.call": "tools", "agent.call": "agents", "consult": "consultations"}


def say(line: dict[str, Any]) -> None:
    print(json.dumps(line), file=sys.stderr, flush=True)


def read(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def build(artifact: str, folder: Path) -> Path | None:
    """The generated program, or `None` after saying why there is none."""
    command = ["ingot", "build", "--target", "python", "--from-ir", artifact, "--out-dir", folder]
    built = subprocess.run(list(map(str, command)), capture_output=True)
    if built.returncode == 0:
        return next(folder.glob("*.py"))
    report = subprocess.run([*map(str, command), "--json"], capture_output=True).stdout
    for construct in json.loads(report)["unimplemented"] if report else []:
        if construct in FEATURE_OF:
            say({"unsupported": FEATURE_OF[construct]})
    sys.stderr.buffer.write(built.stderr)
    return None


def seed(store: Path, request: dict[str, Any]) -> None:
    """Write the request's memory as the store that the program opens."""
    ir = read(request["artifact"])
    shape = {name: field["type"] for name, field in ir.get("persistent", {}).items()}
    header = {"ingotSnapshot": "0.1", "kind": "memory", "agent": ir["agent"]}
    store.write_text(json.dumps({**header, "shape": shape, "fields": request["memory"]}))


def provider(request: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """The flags and the variables that choose a provider. The program reads no manifest."""
    if "cassette" in request:
        return ["--provider", "replay", "--cassette", request["cassette"]], {}
    manifest = tomllib.loads(Path(request["manifest"]).read_text(encoding="utf-8"))
    if "model" not in manifest:  # The run calls no model, and the program insists on a provider.
        empty = Path(request["manifest"]).with_name("empty-cassette.json")
        empty.write_text(json.dumps({"cassetteVersion": "0.1", "agent": "", "interactions": []}))
        return provider({"cassette": str(empty)})
    (declared,) = manifest["model"]["provider"]
    key, vendor = os.environ.get(declared["api-key-env"]), declared["kind"].upper()
    if key is None:  # Given only an endpoint, the program would take it for one that needs no key.
        return [], {}
    variables = {f"INGOT_{vendor}_BASE_URL": declared["base-url"], f"{vendor}_API_KEY": key}
    return ["--provider", declared["kind"]], variables


def decider(request: dict[str, Any]) -> Callable[[str], bool] | None:
    """Whoever says whether the gate at a node is allowed."""
    if "people" in request:
        return lambda node: post(request["people"], {"node": node}).get("allowed") is True
    decisions = iter(request.get("approvals", ()))
    return (lambda node: next(decisions, False)) if request.get("approvals") else None


def post(url: str, message: dict[str, str]) -> Any:
    from urllib.request import Request, urlopen  # Slow to import, and few requests need it.

    headers = {"content-type": "application/json"}
    with urlopen(Request(url, json.dumps(message).encode(), headers)) as reply:
        return json.load(reply)


def run_on_a_terminal(
    command: list[str], environment: dict[str, str], allows: Callable[[str], bool]
) -> int:
    """Pass on the program's stderr, and type a decision for each gate that it announces."""
    keyboard, terminal = os.openpty()
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, env=environment) as run:
        for line in run.stderr or ():
            # On a screen, the echo of the decision would end the prompt's line.
            sys.stderr.buffer.write(line.removeprefix(GATE_PROMPT))
            sys.stderr.buffer.flush()
            if line.startswith(b'{"event":"approvalRequested"'):
                os.write(keyboard, b"y\n" if allows(json.loads(line)["node"]) else b"n\n")
    return run.returncode


def serve(request: dict[str, Any], folder: Path) -> int:
    if request["conformance"] == "ingot-ref/1":
        say({"features": FEATURES})
    elif request["conformance"] != "0.1":
        print(f"the contract `{request['conformance']}` is not implemented", file=sys.stderr)
        return FAILED
    program = build(request["artifact"], folder)
    if program is None:
        return FAILED

    store = folder / "memory.json"
    if request.get("memory"):
        seed(store, request)
    flags, variables = provider(request)
    command = [sys.executable, str(program), *flags, "--events", "json"]
    command += ["--out-dir", request["outDir"], "--memory", str(store)]
    for name, value in request["inputs"].items():
        # The program reads a value as JSON if it can, so a string keeps its quotes.
        command += ["--input", f"{name}={json.dumps(value)}"]
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_API_KEY")} | variables
    if allows := decider(request):
        code = run_on_a_terminal(command, environment, allows)
    else:
        code = subprocess.run(command, stdin=subprocess.DEVNULL, env=environment).returncode
    if code == 0 and "handBack" in request:
        memory = read(store)["fields"] if store.exists() else {}
        Path(request["handBack"]).write_text(json.dumps({"memory": memory}))
    return code if code >= 0 else 128 - code  # A death by signal, as a shell reports it.


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(serve(read(sys.argv[1]), Path(scratch)))
