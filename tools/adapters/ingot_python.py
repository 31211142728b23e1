"""Ingot's Python target as a backend: build the artifact into a program, then run that.

    ingot-conform --backend "python tools/adapters/ingot_python.py"

It needs `ingot` on PATH. It speaks contract 0.1 and, of the extension, `memory`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FAILED = 2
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


def serve(request: dict[str, Any], folder: Path) -> int:
    if request["conformance"] == "ingot-ref/1":
        say({"features": ["memory"]})
    elif request["conformance"] != "0.1":
        print(f"the contract `{request['conformance']}` is not implemented", file=sys.stderr)
        return FAILED
    program = build(request["artifact"], folder)
    if program is None:
        return FAILED

    store = folder / "memory.json"
    if request.get("memory"):
        seed(store, request)
    command = [sys.executable, str(program), "--provider", "replay", "--events", "json"]
    command += ["--cassette", request["cassette"], "--out-dir", request["outDir"]]
    command += ["--memory", str(store)]
    for name, value in request["inputs"].items():
        # The program reads a value as JSON if it can, so a string keeps its quotes.
        command += ["--input", f"{name}={json.dumps(value)}"]
    code = subprocess.run(command, stdin=subprocess.DEVNULL).returncode
    if code == 0 and "handBack" in request:
        memory = read(store)["fields"] if store.exists() else {}
        Path(request["handBack"]).write_text(json.dumps({"memory": memory}))
    return code if code >= 0 else 128 - code  # A death by signal, as a shell reports it.


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(serve(read(sys.argv[1]), Path(scratch)))
