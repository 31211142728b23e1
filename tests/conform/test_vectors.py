"""The standalone vectors hold for the reference, for Ingot's binary, and as plain arithmetic."""

import hashlib
import json
from pathlib import Path

import pytest
from support import ROOT, SAMPLES, command, conform, needs

from ingot_conform import bundled
from ingot_conform.suite.builder import (
    Verbatim,
    agent,
    ask,
    call,
    consult,
    emit,
    literal,
    policy,
    slot,
)
from ingot_conform.suite.builder import text as template
from ingot_conform.suite.builder import tool as grant
from ingot_ref import parse_ir
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio

FOLDER = Path(bundled.VECTORS)
JSON, DIGESTS, TEMPLATES = (
    json.loads((FOLDER / f"{name}.json").read_text(encoding="ascii"))
    for name in ("json", "digests", "templates")
)
REFERENCE, INGOT = ("ingot-ref", "adapter"), ("ingot", "conform", "--adapter")
each_runtime = pytest.mark.parametrize(
    "runtime", [REFERENCE, pytest.param(INGOT, marks=needs("ingot"))], ids=lambda argv: argv[0]
)
USAGE = {"inputTokens": 0, "outputTokens": 0}


def sha256(*parts):
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def value(vector):
    return literal(Verbatim(vector["json"]), "json")


def arguments(vector):
    return {argument["name"]: value(argument) for argument in vector["args"]}


def interaction(node, digest, type_="text", answer=""):
    row = {"index": 0, "node": node, "requestDigest": digest, "responseType": type_}
    return {**row, "value": answer, "usage": USAGE}


def replay(runtime, folder, document, **rows):
    """The files of a run that must finish, on a cassette whose digests are the vectors' own."""
    cassette = {"cassetteVersion": "0.3", "agent": "", "interactions": [], **rows}
    paths = {name: str(folder / name) for name in ("artifact", "cassette", "outDir")}
    request = {"conformance": "0.1", "inputs": {}, **paths}
    for name, content in (("artifact", document), ("cassette", cassette), ("request", request)):
        (folder / name).write_bytes(jsonio.as_given(content))
    (folder / "outDir").mkdir(exist_ok=True)
    result = command(*runtime, folder / "request")
    assert result.returncode == 0, result.stderr[-1000:]
    return {path.stem: path.read_bytes().decode() for path in (folder / "outDir").iterdir()}


@each_runtime
def test_json_is_written_as_the_vectors_say(runtime, tmp_path):
    vectors = [v for v in JSON["accepted"] if runtime is REFERENCE or "ingotDiffers" not in v]
    flow = [emit(f"pretty{n}", value(vector)) for n, vector in enumerate(vectors)]
    # Only a digest holds a string or a null in compact form.
    flow += [{**ask("", args={"v": value(v)}), "id": f"c{n}"} for n, v in enumerate(vectors)]
    rows = [
        interaction(f"c{n}", sha256(f"c{n}", "", "", "text", "v", vector["compact"]))
        for n, vector in enumerate(vectors)
    ]
    written = replay(runtime, tmp_path, agent(*flow), interactions=rows)
    assert written == {f"pretty{n}": vector["pretty"] + "\n" for n, vector in enumerate(vectors)}


@needs("ingot")
def test_ingot_differs_where_a_vector_says_so(tmp_path):
    for vector in JSON["accepted"]:
        if "ingotDiffers" in vector:
            written = replay(INGOT, tmp_path, agent(emit("out", value(vector))))["out"].strip()
            assert written != vector["pretty"]
            assert written in vector["ingotDiffers"]


@pytest.mark.parametrize("vector", JSON["refused"], ids=lambda vector: vector["what"])
def test_the_reference_refuses_what_the_vectors_refuse(vector):
    with pytest.raises(FormatError):
        jsonio.parse(vector["json"].encode())


@needs("ingot")
def test_ingot_refuses_what_the_vectors_refuse(tmp_path):
    for vector in JSON["refused"]:
        with pytest.raises(AssertionError, match=r"line \d+ column \d+"):
            replay(INGOT, tmp_path, agent(emit("out", value(vector))))


@each_runtime
def test_templates_render_as_the_vectors_say(runtime, tmp_path):
    vectors = TEMPLATES["templates"]
    flow = [
        emit(
            f"t{n}",
            template(
                *(p["text"] if "text" in p else slot(value(p), p["type"]) for p in v["parts"])
            ),
            "text",
        )
        for n, v in enumerate(vectors)
    ]
    written = replay(runtime, tmp_path, agent(*flow))
    assert written == {f"t{n}": vector["rendered"] for n, vector in enumerate(vectors)}


@each_runtime
def test_model_calls_have_the_digests_of_the_vectors(runtime, tmp_path):
    answers = {"int": 1, "string[]": [], "outlook": {}}
    flow, rows = [], []
    for vector in DIGESTS["requestDigest"]:
        node, type_ = vector["node"], vector["responseType"]
        flow.append({**ask(vector["prompt"], type_, arguments(vector)), "id": node})
        rows.append(interaction(node, vector["digest"], type_, answers.get(type_, "")))
    replay(runtime, tmp_path, agent(*flow, types={"outlook": {"fields": []}}), interactions=rows)


@each_runtime
def test_tool_calls_have_the_digests_of_the_vectors(runtime, tmp_path):
    for vector in DIGESTS["invocationDigest"]:
        name, type_ = vector["tool"].removeprefix("mcp:"), vector["resultType"]
        row = {"index": 0, "node": "n0", "tool": name, "invocationDigest": vector["digest"]}
        row |= {"resultType": type_, "value": "" if type_ == "string" else 1}
        document = agent(call(grant(name, type_), arguments(vector)), name=vector["agent"])
        replay(runtime, tmp_path, document, toolCalls=[row])


def test_questions_have_the_digests_of_the_vectors(tmp_path):
    flow, rows = [], []
    for vector in DIGESTS["questionDigest"]:
        flow.append(consult(vector["question"], args=arguments(vector)))
        row = {"index": 0, "node": "", "questionDigest": vector["digest"], "question": ""}
        rows.append({**row, "answer": [*vector["parts"], "anything"][1]})
    replay(REFERENCE, tmp_path, agent(*flow, policy=policy(human="allow")), consultations=rows)


@pytest.mark.parametrize("kind", ["requestDigest", "invocationDigest", "questionDigest"])
def test_each_digest_is_that_of_its_parts_and_ingot_recorded_one(kind):
    assert [sha256(*v["parts"]) for v in DIGESTS[kind]] == [v["digest"] for v in DIGESTS[kind]]
    recorded = (SAMPLES / "harbour" / "cassette.json").read_text(encoding="utf-8")
    assert any(f'"{kind}": "{vector["digest"]}"' in recorded for vector in DIGESTS[kind])


@pytest.mark.parametrize("vector", DIGESTS["artifact"], ids=lambda vector: vector["what"])
def test_a_document_has_the_digest_of_its_canonical_text(vector):
    assert vector["digest"] == f"sha256:{sha256(vector['canonical'])}"
    assert parse_ir(vector["json"].encode()).digest() == vector["digest"]


@needs("node")
def test_the_vectors_can_be_used_from_javascript():
    program = """
        import { readFileSync } from "node:fs";
        import { compact, parse, pretty } from "./tools/adapters/node/json.mjs";
        import { render } from "./tools/adapters/node/runtime.mjs";
        const read = (name) => JSON.parse(readFileSync(`conformance/vectors/${name}.json`));
        const { accepted, refused } = read("json");
        const refuses = (json) => { try { parse(json); return false; } catch { return true; } };
        const part = (p) => p.text ?? render(parse(p.json), p.type);
        console.log(JSON.stringify([
          accepted.map(({ json }) => [compact(parse(json)), pretty(parse(json))]),
          refused.filter(({ json }) => !refuses(json)),
          read("templates").templates.map(({ parts }) => parts.map(part).join("")),
        ]));
    """
    result = command("node", "--input-type=module", input=program, cwd=ROOT)
    assert json.loads(result.stdout or "null") == [
        [[vector["compact"], vector["pretty"]] for vector in JSON["accepted"]],
        [],
        [vector["rendered"] for vector in TEMPLATES["templates"]],
    ], result.stderr


def test_an_export_has_the_vectors_beside_its_cases(exported):
    copies = {path.name: path.read_bytes() for path in (exported / "vectors").iterdir()}
    assert copies == {path.name: path.read_bytes() for path in FOLDER.iterdir()}


@needs("ingot")
def test_the_vectors_do_not_disturb_ingots_runner(exported):
    result = command(
        "ingot", "conform", "--suite", exported, "--backend", " ".join(INGOT), "--json"
    )
    assert [case["passed"] for case in json.loads(result.stdout)["cases"]] == [True]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    sample = [SAMPLES / "logbook" / name for name in ("Logbook.ir.json", "cassette.json")]
    assert conform("add", *sample, "--suite", folder / "own").returncode == 0
    assert conform("--suite", folder / "own", "--export", folder / "out").returncode == 0
    return folder / "out"
