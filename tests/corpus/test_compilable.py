"""A runtime that repeats a compiler's checks on load fails nothing, and is still judged."""

import json
import shlex
import sys

import pytest
from msgspec.structs import replace
from support import ROOT, conform, needs

from contrary.backend import command
from contrary.in_process import answers, judged
from contrary.side import Side, wrapping
from corpus import compiler
from ingot_conform.oracle import language
from ingot_conform.suite import builder as b
from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases
from ingot_ref import errors
from ingot_ref.interpreter import flow

NO_VALID_PROGRAM_SHOWS = {
    # The document is of another version, or has a part that the IR does not.
    *("startup.major-version", "startup.future-minor", "startup.named", "startup.unknown-node"),
    *("startup.unknown-value-kind", "startup.unknown-value", "startup.unknown-decision"),
    # A compiler refuses a call that the policy does not grant.
    *("policy.deny", "policy.absent", "policy.told-apart", "policy.before-effect"),
    *("consult.policy", "fallback.not-policy"),
    # A compiler refuses a value of the wrong type.
    *("flow.branch-boolean", "flow.map-source", "verify.boolean", "artifacts.validated"),
    "templates.no-binary",
    # A compiler refuses the construct.
    *("flow.empty", "flow.map-keeps-effects", "cost.six-digits", "consult.no-approval"),
    *("fallback.only-calls", "consult.in-fan-out"),
}
BUILT_IN_TYPES = ("int", "float", "string", "text", "markdown", "bool", "json", "file", "bytes")
DONE = b.emit("out", "done", "text")
SEARCH = b.tool("web.search", effects=["network"], params={"query": "string"})
ALLOWED = b.policy(network="allow")
NOT_FROM_A_COMPILER = {
    "int into json": b.agent(b.emit("out", 1)),
    "two outputs": b.agent(b.emit("other", "a", "text"), DONE),
    "unsorted values": b.agent(DONE, policy={"network": {"decision": "allow", "values": [*"ba"]}}),
    "unknown subject": b.agent(DONE, policy=b.policy(weather="allow")),
    "missing argument": b.agent(b.call(SEARCH), DONE, policy=ALLOWED),
    "ill-typed argument": b.agent(b.call(SEARCH, {"query": 1}), DONE, policy=ALLOWED),
    "needless gate": b.agent(
        b.gate("network"), b.call(SEARCH, {"query": ""}), DONE, policy=ALLOWED
    ),
    "name bound twice": b.agent(b.ask("A?", into="a"), b.ask("B?", into="a"), DONE),
    "reserved name": b.agent(DONE, inputs={"loop": "int"}),
    "loop of no passes": b.agent(b.loop(0, b.ask("A?")), DONE),
    "unknown option": b.agent(b.ask("A?", args={"seed": 1}), DONE),
    "no budget at all": b.agent(DONE, budget={"tokens": 0}),
    "unknown currency": b.agent(DONE, budget={"cost": {"amount": "1", "currency": "gbp"}}),
    "mixed list": b.agent(b.ask("A?", args={"context": b.items(1, "a")}), DONE),
    "sum of strings": b.agent(b.ask(b.binary("a", "+", "b")), DONE),
    "read for nothing": b.agent(b.write("n", 1), b.read("n"), DONE, state={"n": "int"}),
}
REFUSES_INTEGERS = """
import json, sys
from ingot_ref import adapter
if int in map(type, json.load(open(sys.argv[1]))["inputs"].values()):
    sys.exit("error: an input is not a float")
sys.exit(adapter.serve(sys.argv[1], sys.stderr.buffer))
"""


def is_compilable(case):
    return not any(map(language.objections, case.runs))


@needs("ingot")
@pytest.mark.slow
def test_ingots_compiler_writes_just_the_documents_that_draw_no_objection():
    assert list(compiler.disagreements()) == []


@pytest.mark.parametrize("fault", NOT_FROM_A_COMPILER)
def test_each_fault_draws_an_objection(fault):
    assert language.objections(b.make_run(NOT_FROM_A_COMPILER[fault]))


@needs("ingot")
def test_ingots_compiler_writes_none_of_those():
    runs = {fault: b.make_run(document) for fault, document in NOT_FROM_A_COMPILER.items()}
    assert [fault for fault, run in runs.items() if not compiler.why_not_compiled(run)] == []
    assert compiler.why_not_compiled(b.make_run(b.agent(DONE))) is None


def typing_questions():
    """Documents that put each type, and each pair of types, where the language has a rule."""
    types = [
        "int",
        "float",
        "string",
        "text",
        "markdown",
        "bool",
        "json",
        "file",
        "bytes",
        "int[]",
        "file[]",
        "int?",
        "pin",
        "album",
    ]
    records = {"pin": b.record(x="int"), "album": b.record(cover="file")}
    x, y = b.given("x"), b.given("y")
    for one in types:
        uses = [b.unary("!", x), b.unary("-", x), b.length(x), b.text(b.slot(x, one))]
        nodes = [b.ask("A?", args={"context": use}) for use in uses]
        nodes += [b.ask("A?", args={name: x}) for name in ("system", "temperature", "max_tokens")]
        nodes += [b.ask(x), b.ask("A?", one), b.consult(x), b.branch(x), b.loop(1, guard=x)]
        nodes += [b.consult("A?", args={"context": x})]
        nodes += [b.parallel(x, "each", b.ask("A?", into="a"))]
        for node in nodes:
            yield b.agent(
                node, DONE, inputs={"x": one}, types=records, policy=b.policy(human="allow")
            )
        for other in types:
            uses = [b.items(x, y), *(b.binary(x, op, y) for op in ("==", "<", "+", "&&"))]
            nodes = [b.write("kept", x), *(b.ask("A?", args={"context": use}) for use in uses)]
            declared = {
                "inputs": {"x": one, "y": other},
                "state": {"kept": other},
                "types": records,
            }
            yield from (b.agent(node, DONE, **declared) for node in nodes)


@needs("ingot")
@pytest.mark.slow
def test_ingots_compiler_agrees_on_each_type_in_each_place():
    for document in typing_questions():
        run = b.make_run(document)
        ours, theirs = language.objections(run), compiler.why_not_compiled(run)
        assert bool(ours) == bool(theirs), (document["inputs"], document["nodes"][0], ours, theirs)


def test_every_spec_clause_that_a_valid_program_can_show_has_such_a_case():
    shown = set()
    for entry in find_cases(live=True):
        clauses = entry.manifest.clauses
        # A replayed clause needs a case of its own, since only those can show that it is held.
        own = {clauses[0], *(clause for clause in clauses if register()[clause].live)}
        if entry.manifest.basis == "spec" and own - shown and is_compilable(entry.load()):
            shown |= own
    testable = {
        id_ for id_, one in register().items() if one.basis == "spec" and not one.untestable
    }
    assert testable - shown == NO_VALID_PROGRAM_SHOWS


def test_a_runtime_that_checks_everything_on_load_fails_nothing_and_is_still_judged():
    backend = command("type-checks", "policy-first", "refusal", "self-calls", "ill-formed")
    result = conform("--backend", backend, "--worker", "--strict", "--json")
    cases = [case for case in json.loads(result.stdout)["cases"] if case["basis"] != "advice"]
    assert {case["verdict"] for case in cases} == {"pass", "unsupported"}
    assert result.returncode == 0
    passed = [case for case in cases if case["passed"] and case["basis"] == "spec"]
    clauses = {case["clauses"][0] for case in passed}
    assert len(clauses) >= 155
    page = (ROOT / "docs/corpus.md").read_text(encoding="utf-8")
    assert f"passes {len(passed)} `spec` cases, which are about {len(clauses)} clauses" in page


def test_refusing_a_valid_input_is_not_excused_by_the_document(tmp_path):
    script = tmp_path / "backend.py"
    script.write_text(REFUSES_INTEGERS)
    backends = {
        command("type-checks"): "unsupported",
        shlex.join([sys.executable, str(script)]): "fail",
    }
    for backend, verdict in backends.items():
        result = conform("--backend", backend, "--case", "types/float-takes-an-integer", "--json")
        assert json.loads(result.stdout)["cases"][0]["verdict"] == verdict


def test_a_callee_may_be_refused_at_its_call_only_if_no_compiler_writes_it():
    def refuse(callee_frame, caller, agent):
        raise errors.MalformedIr("ill-typed")

    names = ["callees/outputs-of-a-callee-are-not-files", "callees/tokens-count-once"]
    cases = [entry.load() for name in names for entry in find_cases() if entry.name == name]
    done = answers(cases, [Side(wrapping(flow, "_callee_frame", refuse))])
    verdicts = [judged(case, done[case.name], "bytes").verdict for case in cases]
    assert verdicts == ["unsupported", "fail"]


def test_explain_says_why_a_document_may_be_refused():
    shown = conform("explain", "operators/greater").stdout
    assert "the output `out` must be `json`, and is `bool[]`" in shown
    assert "no compiler writes" not in conform("explain", "compilable/integer-as-a-float").stdout


def test_a_document_that_is_not_json_is_an_objection_and_no_crash():
    assert language.objections(replace(b.make_run(b.agent(DONE)), artifact=b"{"))
