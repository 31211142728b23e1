"""Valid files of every kind, and ways to spoil them."""

import copy
import io
import json
import tomllib

from support import ROOT, SAMPLES

from ingot_conform.validate import validate

HARBOUR, LOGBOOK = SAMPLES / "harbour", SAMPLES / "logbook"
BULLETIN = HARBOUR / "Bulletin.ir.json"
RECORD = HARBOUR / "run-finished.jsonl"

CASE = '''\
what = """A case.
outcome = "in a string"
"""
outcome = "stopped"  # accepts = 1
stop-at = 'mid'
accepts = [
  "refusal",
  "quiet-callees",
]
prices = [{ model = "m", input = "3", output = "15", currency = "usd" }]

[[then]]
outcome = "finished"
resume = true

[[then]]
outcome = "failed"
failure-names = ["step", "cap"]

[[then.prices]]
model = "m"
input = "0.5"
output = "1"
currency = "eur"
'''
REQUEST = {"conformance": "0.1", "artifact": "/a", "cassette": "/c", "inputs": {}, "outDir": "/o"}
RESULT = {"case": "a", "what": "A.", "pins": [], "passed": False, "findings": ["x"]}
DETAILS = {"verdict": "fail", "details": [{"cause": "c", "message": "m", "diff": ["- a"]}]}


def read(path):
    return json.loads(path.read_bytes())


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def specimens():
    """Pairs of a schema's name and a value that it accepts."""
    lines = [line for path in sorted(SAMPLES.glob("*/*.jsonl")) for line in lines_of(path)]
    each_form = {(line.get("event"), line.get("ok")): line for line in lines}
    clauses = tomllib.loads((ROOT / "conformance/clauses.toml").read_text(encoding="utf-8"))
    return [
        *(("ir", read(path)) for path in sorted(SAMPLES.glob("*/*.ir.json"))),
        *(("cassette", read(path)) for path in sorted(SAMPLES.glob("*/cassette*.json"))),
        *(("events", line) for line in each_form.values() if "event" in line),
        *(("record", line) for line in lines if "record" in line and "Bulletin" not in str(line)),
        ("record", lines[0]),
        ("record", lines[1]),
        ("cassette", read(ROOT / "tests/stored/0.2.0/unfinished-cassette.json")),
        *(("journal", v) for v in lines_of(ROOT / "tests/stored/0.2.0/tape.json.0123abcd.journal")),
        ("snapshot", read(LOGBOOK / "snapshot.json")),
        ("memory", read(LOGBOOK / "memory.json")),
        ("request", REQUEST),
        ("request", {**REQUEST, "conformance": "ingot-ref/1", "handBack": "/h", "maxSteps": 3}),
        ("hand-back", {"memory": {"visits": 1}, "unpriced": ["m"]}),
        ("note", {"hashed": {"node": "n0", "parts": ["n0"]}}),
        ("case", tomllib.loads(CASE)),
        ("case-extra", {"basis": "spec", "clauses": ["flow.empty"]}),
        (
            "script",
            {"scriptVersion": 1, "models": [{"prompt": "Why?", "replies": [{"text": "So."}]}]},
        ),
        ("traffic", {"trafficVersion": 1, "exchanges": [{"party": "model", "method": "POST"}]}),
        ("inputs", {"topic": "tides"}),
        ("baseline", {"failures": {"flow/empty": "Not yet."}}),
        ("report", {"backend": "b", "cases": [RESULT | DETAILS], "reportVersion": 1}),
        ("clauses", {"flow.empty": clauses["flow.empty"]}),
        ("project-report", read(ROOT / "tests/stored/0.2.0/project-report.json")),
        ("validation", {"valid": True, "files": [{"file": "f", "kind": "ir", "valid": True}]}),
    ]


def paths_in(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


GONE, MISSPELT = object(), object()
CHANGES = [GONE, MISSPELT, None, True, -1, 0, 1.5, "", "x", "0.1", "loop", [], [7], {}, {"x": 1}]


def changed(value, path, change):
    """A copy of `value` with the part at `path` replaced, `GONE`, or with its key `MISSPELT`."""
    value = holder = copy.deepcopy(value)
    *outer, key = path
    for step in outer:
        holder = holder[step]
    if change is GONE or change is MISSPELT:
        part = holder.pop(key)
        if change is MISSPELT and isinstance(key, str):
            holder[key + key[-1]] = part
    else:
        holder[key] = copy.deepcopy(change)
    return value


def jsonl(lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def check(content, **options):
    """The result for bytes, text, or a value that is written as a pretty JSON file."""
    content = json.dumps(content, indent=2) if isinstance(content, dict) else content
    data = content.encode() if isinstance(content, str) else content
    (result,) = validate(io.BytesIO(data), **options).files
    return result


def only_error(content, **options):
    (error,) = check(content, **options).errors
    return error
