"""Runs of many shapes. Each takes a size, which is roughly its count of events or of nodes."""

from pathlib import Path

from ingot_conform.suite import builder as b
from ingot_conform.suite.builder.flows import Object
from ingot_conform.suite.case import Run
from ingot_ref.io import jsonio

_COUNTER: Object = {"state": {"n": "int", "s": "string"}}
_N = b.ref("$state.n")
_INCREMENT = [b.read("n"), b.write("n", b.binary(_N, "+", 1))]


def counting_loop(events: int) -> Run:
    return _run(b.agent(b.write("n", 0), b.loop(events // 4, *_INCREMENT), **_COUNTER))


def guarded_loop(events: int) -> Run:
    """A guard, a branch, a template and a verifier on every pass."""
    passes = events // 11
    label = b.write("s", b.text("pass ", b.slot(_N, "int")))
    body = [
        *_INCREMENT,
        b.branch(b.binary(_N, "<", passes // 2), [label], [b.checkpoint("late")]),
        b.verify("Sane", b.binary(_N, ">=", 0)),
        b.read("n"),
    ]
    loop = b.loop(2 * passes, *body, guard=b.binary(_N, "<", passes))
    return _run(b.agent(b.write("n", 0), b.read("n"), loop, **_COUNTER))


def wide_fan_out(events: int) -> Run:
    body = b.verify("Positive", b.binary(b.ref("x"), ">", 0)), b.read("n", into="y")
    flow = b.write("n", 1), b.parallel(b.given("xs"), "x", *body, into="ys")
    document = b.agent(*flow, b.emit("count", b.length(b.ref("ys"))), inputs={"xs": "int[]"})
    return _run(document, xs=list(range(1, events // 4)))


def compiled_flow(nodes: int) -> Run:
    """Reads, sums, branches and checkpoints, each with a source span, as the compiler writes."""
    statements = [
        *_INCREMENT,
        b.branch(b.binary(_N, ">", 5), [b.write("s", "big")]),
        b.checkpoint("c"),
    ]
    document = b.agent(b.write("n", 0), *statements * (nodes // 5), **_COUNTER)
    for offset, node in enumerate(document["nodes"]):
        node["sourceSpan"] = {"source": "main.ing", "start": offset, "end": offset + 20}
    return _run(document)


def long_cassette(kilobytes: int) -> Run:
    """As many calls as the step cap allows, each with a share of `kilobytes` as its answer."""
    search = b.tool("web.search", "string[]", params={"query": "text"})
    body = b.ask("Next?", into="query"), b.call(search, {"query": b.ref("query")})
    text = "é tide " * (kilobytes // 8)
    return b.make_run(b.agent(b.loop(500, *body)), answers=[text] * 500, results=[[text]] * 500)


def big_value(records: int) -> Run:
    """One list of records, checked, put in a prompt and emitted."""
    rows = [
        {"id": n, "name": f"row {n}", "score": n / 8, "tags": ["a", "b"]} for n in range(records)
    ]
    document = b.agent(
        b.ask(b.text("Sum up ", b.slot(b.given("rows"), "row[]"))),
        b.emit("rows", b.given("rows")),
        inputs={"rows": "row[]"},
        types={"row": b.record(id="int", name="string", score="float", tags="string[]")},
    )
    return b.make_run(document, inputs={"rows": rows}, answers=["Done."])


def calls(count: int) -> Run:
    """Model calls in a row, the last of which is emitted."""
    ask = b.ask(b.text("Write about ", b.given("topic")), "markdown", into="a")
    document = b.agent(
        *[ask] * count, b.emit("note", b.ref("a"), "markdown"), inputs={"topic": "string"}
    )
    return b.make_run(document, inputs={"topic": "tides"}, answers=["# Tides\n"] * count)


def _run(document: Object, **inputs: object) -> Run:
    return b.make_run(document, inputs=inputs, recorded={"document": b.agent()})


def stage(run: Run, folder: Path) -> Path:
    """Write `run` as a request of contract 0.1, and return the request's path."""
    (folder / "out").mkdir(parents=True)
    (folder / "agent.ir.json").write_bytes(run.artifact)
    (folder / "cassette.json").write_bytes(run.cassette)
    paths = {"artifact": "agent.ir.json", "cassette": "cassette.json", "outDir": "out"}
    request = {key: str(folder / name) for key, name in paths.items()}
    request |= {"conformance": "0.1", "inputs": jsonio.parse(run.inputs)}
    (folder / "request.json").write_bytes(jsonio.compact(request))
    return folder / "request.json"
