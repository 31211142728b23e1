"""Documents that must be refused, and parts of a document that must change nothing."""

from msgspec.structs import replace

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE, SEARCH, asking, out
from ingot_conform.suite.builder import (
    Answer,
    Form,
    agent,
    ask,
    branch,
    call,
    checkpoint,
    items,
    literal,
    parallel,
    policy,
    ref,
    slot,
)
from ingot_ref.errors import FormatError, MalformedIr, UnsupportedIrVersion

_NOTE = ask("Write a note.", into="answer"), ANSWER
_NEWER = Form(kind="conditional", items=[])


def _stamped(ir_version: str, language: str) -> Runs:
    """A runtime may accept an older version (Agent IR 0.4 §1), and so it may also refuse one."""
    document = agent(*_NOTE, irVersion=ir_version, language=language)
    return run(document, answers=["Hi."], accepts=("refusal",)).finishes("Hi.")


@case("startup.major-version")
def major_version_1() -> Runs:
    """A document of version 1.0 is refused, although it could be read."""
    return run(agent(*_NOTE, irVersion="1.0"), answers=["Hi."]).is_refused(UnsupportedIrVersion)


@case("startup.major-version")
def major_version_10() -> Runs:
    """Version 10.4 is refused, although its text holds `0.4`."""
    return run(agent(*_NOTE, irVersion="10.4"), answers=["Hi."]).is_refused(UnsupportedIrVersion)


@case("startup.minor-versions")
def version_0_1() -> Runs:
    """A document of IR 0.1 still runs, or is refused."""
    return _stamped("0.1", "0.1")


@case("startup.minor-versions")
def version_0_2() -> Runs:
    """A document of IR 0.2 still runs, or is refused."""
    return _stamped("0.2", "0.2")


@case("startup.minor-versions")
def version_0_3() -> Runs:
    """A document of IR 0.3 and an older language version still runs, or is refused."""
    return _stamped("0.3", "0.1")


@case("startup.contract-version")
def unknown_contract_version() -> Runs:
    """A request of contract 9.9 is refused."""
    return run(agent(DONE), contract="9.9").is_refused(FormatError)


@case("startup.unknown-node")
def unknown_node_kind() -> Runs:
    """A node of an unknown kind is not skipped."""
    return run(agent({"kind": "sandbox.enter"}, DONE)).is_refused(MalformedIr)


@case("startup.future-minor")
def later_minor_version_excuses_no_skipping() -> Runs:
    """A runtime that takes a later minor version still does not skip a node that it lacks."""
    return run(agent({"kind": "sandbox.enter"}, DONE, irVersion="0.99")).is_refused(MalformedIr)


@case("json.any-key", "startup.unknown-node")
def node_kind_named_constructor() -> Runs:
    """`constructor` is not a kind of node, whatever a dispatch table inherits."""
    return run(agent({"kind": "constructor"}, DONE)).is_refused(MalformedIr)


@case("startup.unknown-value-kind")
def unknown_value_kind() -> Runs:
    """A value of an unknown kind is not taken for null."""
    return run(agent(out(_NEWER))).is_refused(MalformedIr)


@case("values.closed-set")
def unknown_template_part() -> Runs:
    """A template part of an unknown kind is not left out."""
    parts = [{"kind": "text", "value": "a"}, {"kind": "include", "value": "b"}]
    return run(agent(out(Form(kind="template", parts=parts)))).is_refused(MalformedIr)


@case("values.closed-set")
def unknown_reference_scope() -> Runs:
    """A reference in an unknown scope is not read from another."""
    document = agent(out(ref("home", scope="environment")), inputs={"home": "string"})
    return run(document, inputs={"home": "here"}).is_refused(MalformedIr)


@case("startup.unknown-value")
def unknown_value() -> Runs:
    """Evaluating a value of kind `unknown` ends the run."""
    return run(agent(out(Form(kind="unknown")))).fails(MalformedIr, "n0")


@case("startup.unknown-decision")
def unknown_policy_decision() -> Runs:
    """A decision that is not `deny` is not therefore an `allow`."""
    allowed = agent(call(SEARCH), DONE, policy=policy(network="allow"))
    script = run(allowed, results=["a hit"])
    return script.but(artifact=allowed | {"policy": policy(network="audit")}).is_refused(
        MalformedIr
    )


@case("startup.node-fields")
def dangling_next() -> Runs:
    """A `next` that names no node is not the end of the flow."""
    return run(agent(DONE | {"next": "n9"})).fails(MalformedIr, "n0")


@case("startup.node-fields")
def dangling_entry() -> Runs:
    """An `entry` that names no node is not an empty flow."""
    return run(agent(checkpoint("start"), entry="n9")).fails(MalformedIr, None)


@case("startup.node-fields")
def dangling_arm() -> Runs:
    """A `then` that names no node is not an empty arm."""
    return run(agent(branch(True) | {"then": "n9"}, DONE)).fails(MalformedIr, "n0")


@case("startup.node-fields")
def dangling_body() -> Runs:
    """A `body` that names no node is not an empty one, before or after `mapIteration`."""
    document = agent(parallel(items(1), "n") | {"body": "n9"}, DONE)
    return run(document).fails(MalformedIr, "n0")


@case("startup.node-fields")
def branch_without_condition() -> Runs:
    """A branch with no `condition` does not take either arm."""
    return run(agent(branch(None), DONE)).fails(MalformedIr, "n0", never="branchTaken")


@case("startup.node-fields")
def emit_without_value() -> Runs:
    """An emit with no `value` does not emit null."""
    node = {key: value for key, value in out(0).items() if key != "value"}
    return run(agent(node)).fails(MalformedIr, "n0", never="emitted")


@case("startup.node-fields")
def fan_out_without_binder() -> Runs:
    """A fan-out with no `binder` does not run its body."""
    node = parallel(items(1), "n", ask("Well?", into="answer"))
    nameless = {key: value for key, value in node.items() if key != "binder"}
    script = run(agent(nameless, DONE), answers=["Yes."], recorded={"document": agent(node, DONE)})
    return script.fails(MalformedIr, "n0", never="modelCall")


@case("startup.node-fields")
def check_without_verifier() -> Runs:
    """A `verify` with no `verifier` reports no outcome."""
    return run(agent({"kind": "verify"}, DONE)).fails(MalformedIr, "n0", never="verified")


@case("startup.node-fields")
def write_without_field() -> Runs:
    """A `state.write` with no `field` writes nothing."""
    node = {"kind": "state.write", "value": literal(1)}
    return run(agent(node, DONE)).fails(MalformedIr, "n0", never="stateWritten")


@case("json.repeated-field")
def policy_given_twice() -> Runs:
    """A document with two `policy` fields is refused, and does not run under the second."""
    script = run(agent(call(SEARCH), DONE, policy=policy(network="allow")), results=["a hit"])
    first = b'"policy": {"network": {"decision": "deny"}},\n  "policy"'
    artifact = script.run.artifact.replace(b'"policy"', first)
    return Script(replace(script.run, artifact=artifact)).is_refused(MalformedIr)


@case("startup.descriptive-fields")
def source_spans_change_nothing() -> Runs:
    """Spans and a doc comment reach no event and no digest."""
    span = {"sourceSpan": {"source": "shared/notes.ing", "start": 0, "end": 42}}
    document = agent(*(node | span for node in _NOTE), doc="Writes a note.")
    hashed = [["n0", "", "Write a note.", "text"]]
    return run(document, answers=["Hi."]).finishes("Hi.", hashed=hashed)


@case("startup.model-requirements", "cassettes.recorded-value")
def exact_model_under_replay() -> Runs:
    """`modelCall` has the model that answered, and not the reference that the document pins."""
    model = {"mode": "exact", "reference": "openai/stub"}
    script = asking("text", Answer("Hi.", model="stub-2031-01"), requirements={"model": model})
    return script.finishes("Hi.", events="modelCall stub-2031-01")


@case("startup.model-requirements")
def capabilities_under_replay() -> Runs:
    """A document that asks for capabilities needs no catalogue to be replayed."""
    model = {"mode": "capabilities", "capabilities": ["vision"], "contextTokens": {"min": 131072}}
    return asking("text", "Hi.", requirements={"model": model}).finishes("Hi.")


@case("values.closed-set")
def unknown_template_part_with_a_value() -> Runs:
    """A part of an unknown kind is not taken for a substitution, although it has a value."""
    parts = [{**slot("b"), "kind": "include"}]
    return run(agent(out(Form(kind="template", parts=parts)))).is_refused(MalformedIr)


@case("startup.unknown-value-kind")
def unknown_value_kind_with_a_value() -> Runs:
    """A value of an unknown kind is not taken for a literal, although it has a `value`."""
    return run(agent(out(Form(literal("a"), kind="secret")))).is_refused(MalformedIr)


@case("startup.named")
def unknown_version_is_named() -> Runs:
    """The refusal gives the version, or says that it is the version."""
    script = run(agent(DONE, irVersion="47.11"))
    return script.is_refused(UnsupportedIrVersion, ("47.11", "version"))


@case("startup.named")
def unknown_node_is_named() -> Runs:
    """The refusal gives the node or its kind, or says that it is a kind."""
    script = run(agent({"kind": "teleport", "id": "n4711"}, DONE))
    return script.is_refused(MalformedIr, ("teleport", "n4711", "kind"))


@case("startup.named")
def unknown_value_kind_is_named() -> Runs:
    """The refusal gives the value's kind or its node, or says that it is a kind."""
    script = run(agent(out(Form(kind="horoscope")) | {"id": "n4711"}))
    return script.is_refused(MalformedIr, ("horoscope", "n4711", "kind"))


@case("startup.named")
def unknown_decision_is_named() -> Runs:
    """The refusal gives the decision or its subject, or says that it is the policy."""
    allowed = agent(call(SEARCH), DONE, policy=policy(network="allow"))
    script = run(allowed, results=["a hit"]).but(
        artifact=allowed | {"policy": policy(network="quarantine")}
    )
    return script.is_refused(MalformedIr, ("quarantine", "network", "decision", "policy"))
