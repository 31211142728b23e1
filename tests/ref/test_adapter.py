"""`ingot-ref adapter`, on requests and documents that are malformed, cyclic, deep or huge."""

import json
import sys
from importlib import import_module

import pytest
from support import ROOT, ingot_ref

from ingot_conform.suite import builder as b
from ingot_ref import limits
from ingot_ref.io import jsonio

SELF = "conformance.Main"


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


CAPPED = {"timeout": 20, "preexec_fn": cap_memory if sys.platform == "linux" else None}


@pytest.fixture
def request_for(tmp_path):
    def write(document, **keys):
        data = document if isinstance(document, bytes) else jsonio.compact(document)
        (tmp_path / "agent.json").write_bytes(data)
        cassette = '{"cassetteVersion":"0.3","agent":"a","interactions":[]}'
        (tmp_path / "cassette.json").write_text(cassette)
        (tmp_path / "out").mkdir()
        paths = {"artifact": "agent.json", "cassette": "cassette.json", "outDir": "out"}
        request = {key: str(tmp_path / name) for key, name in paths.items()}
        request = {"conformance": "0.1", "inputs": {}, **request, **keys}
        (tmp_path / "request.json").write_text(json.dumps(request))
        return tmp_path / "request.json"

    return write


def chain_of_branches(depth, last=None):
    """Each is the first node of the one before it. A flat list can nest as deep as it likes."""
    nodes = [{**b.branch(True), "then": f"n{n + 1}", "next": None} for n in range(depth)]
    return b.agent(*nodes, last or b.checkpoint("x"))


def growing(start, grow):
    return b.agent(b.write("x", start), b.loop(10_000, b.read("x", into="x"), b.write("x", grow)))


HOSTILE = {
    "not-json": (b"{", "not valid JSON"),
    "utf-16": ("{}".encode("utf-16"), "not UTF-8"),
    "deep-json": (b"[" * 100_000, "JSON"),
    "a-field-twice": (
        jsonio.compact(b.agent()).replace(b'"entry"', b'"entry":"a","entry"'),
        "twice",
    ),
    "later-version": ({"irVersion": "2.0", "graph": []}, "only version 0.x"),
    "cycle": (b.agent(b.checkpoint("a"), {**b.checkpoint("b"), "next": "n0"}), "in a cycle"),
    "contains-itself": (b.agent({**b.loop(1), "body": "n0"}), "in a cycle"),
    "deep-regions": (chain_of_branches(5000), "regions nest more than"),
    "endless-recursion": (b.agent(b.delegate(SELF)), "agents call each other more than"),
    "deep-recursion-of-regions": (
        chain_of_branches(100, b.delegate(SELF)),
        "regions nest more than",
    ),
    "deep-type": (b.agent(b.emit("o", [], "int" + "[]" * 5000)), "brackets"),
    "deepening-value": (growing(1, b.items(b.ref("x"))), "nested more than"),
    "doubling-list": (growing(1, b.items(b.ref("x"), b.ref("x"))), "grown past"),
    "doubling-text": (growing("x", b.text(b.ref("x"), b.ref("x"))), "grown past"),
    "escaping-output": (b.agent(b.emit("../escaped", "x", "text")), "must be a plain file name"),
    "terminal-escapes": (b.agent(b.verify("\x1b[2J", False)), "\\x1b[2J"),
}


@pytest.mark.parametrize(("document", "message"), HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_document_gets_a_named_error_and_writes_nothing(request_for, document, message):
    request = request_for(document)
    result = ingot_ref("adapter", request, **CAPPED)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert message in result.stderr.splitlines()[-1]
    assert len(list(request.parent.rglob("*"))) == 4


def test_the_deepest_document_that_is_allowed_fits_on_the_stack(request_for):
    value, nested = True, 1
    for _ in range(limits.JSON_DEPTH - 8):
        value, nested = b.unary("!", value), {"inner": nested}
    down = b.delegate(SELF, {"n": b.binary(b.given("n"), "-", 1)})
    bottom = [b.write("v", value), b.write("deep", nested)]
    document = b.agent(
        b.branch(b.binary(b.given("n"), ">", 0), [b.loop(1, down)], bottom),
        inputs={"n": "int"},
        state={"deep": "layer"},
        types={"layer": b.record(inner="layer | int")},
    )
    result = ingot_ref("adapter", request_for(document, inputs={"n": limits.CALL_DEPTH - 1}))
    assert result.returncode == 0, result.stderr[-500:]


def test_a_union_of_recursive_records_is_checked_without_backtracking(request_for):
    value = "not a record"
    for _ in range(100):
        value = {"x": value}
    types = {"a": b.record(x="a | b"), "b": b.record(x="b | a")}
    request = request_for(b.agent(inputs={"v": "a"}, types=types), inputs={"v": value})
    assert "the input `v` is invalid" in ingot_ref("adapter", request, **CAPPED).stderr


def test_a_flow_of_200_000_nodes_is_ordinary(request_for):
    nodes = [{"id": f"n{n}", "kind": "checkpoint", "next": f"n{n + 1}"} for n in range(200_000)]
    nodes[-1]["next"] = None
    result = ingot_ref("adapter", request_for(b.agent(entry="n0", nodes=nodes)), **CAPPED)
    assert (result.returncode, result.stderr.count("\n")) == (0, 400_002)


def test_a_count_past_the_limit_is_refused(request_for):
    request = request_for(b.agent(), conformance="ingot-ref/1", handBack="", maxSteps=2**53 + 1)
    assert "$.maxSteps" in ingot_ref("adapter", request, **CAPPED).stderr


def test_an_oversized_document_is_refused_unread(request_for):
    request = request_for(b"")
    with (request.parent / "agent.json").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    assert "larger than the limit" in ingot_ref("adapter", request, **CAPPED).stderr


@pytest.mark.parametrize("keys", [{"conformance": "0.2"}, {"maxSteps": 1}, {"inputs": []}])
def test_a_request_outside_the_contract_is_refused_with_no_event(request_for, keys):
    result = ingot_ref("adapter", request_for(b.agent(), **keys))
    assert (result.returncode, '"event"' in result.stderr) == (2, False)
    assert f"`{next(iter(keys))}`" in result.stderr.replace("$.", "")


def test_the_runtime_imports_nothing_from_the_harness():
    sources = list((ROOT / "ingot_ref").rglob("*.py"))
    assert sources
    assert [path for path in sources if b"ingot_conform" in path.read_bytes()] == []


def test_every_name_of_the_library_loads_on_use():
    library = import_module("ingot_ref")
    assert all(getattr(library, name) for name in [*library.__all__, "errors", "events"])
