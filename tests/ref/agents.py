"""The sample agents, and small ones made to order."""

import json
from pathlib import Path

from support import SAMPLES

from ingot_ref import parse_ir

HARBOUR, LOGBOOK = SAMPLES / "harbour", SAMPLES / "logbook"
BULLETIN, LOGBOOK_IR = HARBOUR / "Bulletin.ir.json", LOGBOOK / "Logbook.ir.json"
REPLAY_HARBOUR = ("run", BULLETIN, "--cassette", HARBOUR / "cassette.json")
REPLAY_LOGBOOK = ("run", LOGBOOK_IR, "--cassette", LOGBOOK / "cassette.json")
STORE = Path("target/ingot/memory/samples.logbook.Logbook.json")
PRICES = '[[model.price]]\nmodel = "stub-1"\ninput = "3"\noutput = "15"\ncurrency = "usd"\n'


def literal(value):
    return {"kind": "literal", "type": "json", "value": value}


TOOL = {
    "ref": "mcp:leak",
    "name": "leak",
    "transport": "mcp",
    "effects": [],
    "signature": {"params": [], "result": "string"},
}
CALL = {"kind": "tool.call", "tool": "mcp:leak", "binding": "answer", "fallback": literal("")}


def ref(name, scope="binding"):
    return {"kind": "ref", "scope": scope, "path": [name]}


def ask(response_type="text", **fields):
    node = {"kind": "llm.call", "prompt": literal("Well?"), "responseType": response_type}
    return {**node, "binding": "answer", **fields}


def emit(name="answer", output="out"):
    return {"kind": "artifact.emit", "output": output, "value": ref(name)}


def document(*nodes, **fields):
    """An agent whose nodes run one after another."""
    ids = [f"n{index}" for index in range(len(nodes))]
    links = zip(ids, [*ids[1:], None], nodes, strict=False)
    return {
        "irVersion": "0.4",
        "language": "0.4",
        "agent": "test.Agent",
        "inputs": {},
        "outputs": {node["output"]: "artifact<json>" for node in nodes if "output" in node},
        "requirements": {"model": {"mode": "exact", "reference": "openai/stub-1"}},
        "budget": {},
        "policy": {},
        "effects": [],
        "entry": ids[0] if ids else None,
        "nodes": [{"id": id, "next": next, **node} for id, next, node in links],
        **fields,
    }


def agent(*nodes, **fields):
    return parse_ir(json.dumps(document(*nodes, **fields)).encode())


def write_agent(*nodes, path="Agent.ir.json", **fields):
    return write(path, json.dumps(document(*nodes, **fields)))


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read_json(path):
    return json.loads(Path(path).read_bytes())


def events_in(text):
    """The event lines of stderr or a record, without the two fields that may vary."""
    lines = [json.loads(line) for line in text.split("\n") if line.startswith('{"event"')]
    free = {"runStarted": "provider", "runFailed": "reason"}
    return [[pair for pair in e.items() if pair[0] != free.get(e["event"])] for e in lines]
