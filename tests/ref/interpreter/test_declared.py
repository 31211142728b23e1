"""What a run takes from the document's declarations, and what it carries past a stop."""

import pytest

from ingot_conform.suite import builder as b
from ingot_ref import (
    RunOptions,
    ScriptedApprovals,
    ScriptedProvider,
    Spend,
    StaticToolHost,
    errors,
    load_resumption,
    parse_ir,
    run,
)
from ingot_ref.io import jsonio

TYPES = {
    "page": b.record(title="string?"),
    "book": b.record(cover="page", pages="page[]"),
    "note": b.record(body="json"),
    "album": b.record(photos="file[]"),
}
ASK = b.ask("Title?", "json", {"context": b.ref("x", "title")}, into="said")


def ran(*flow, inputs=None, answers=(), options=None, tools=None, **fields):
    declared = {name: type_ for name, (type_, _) in (inputs or {}).items()}
    ir = parse_ir(jsonio.as_given(b.agent(*flow, inputs=declared, types=TYPES, **fields)))
    given = {name: value for name, (_, value) in (inputs or {}).items()}
    options = RunOptions(inputs=given, **options or {})
    return run(ir, provider=ScriptedProvider(answers), tools=tools, options=options)


@pytest.mark.parametrize("type_", ["page", "page?", "note", "json"])
@pytest.mark.parametrize("source", ["input", "model", "tool", "state", "memory", "map", "mapped"])
def test_a_missing_field_reads_as_null_only_if_its_own_record_makes_it_optional(source, type_):
    value = {"body": 1}
    flows = {
        "input": [b.parallel(b.items(b.given("one")), "x", ASK)],
        "model": [b.ask("?", type_, into="x"), ASK],
        "tool": [b.call(b.tool("get", type_), into="x"), ASK],
        "state": [b.write("f", value), b.read("f", into="x"), ASK],
        "memory": [b.read("f", scope="memory", into="x"), ASK],
        "map": [b.parallel(b.literal([value], f"({type_})[]"), "x", ASK)],
        "mapped": [
            b.parallel(b.items(1), "n", b.ask("?", type_, into="got"), into="all"),
            b.parallel(b.ref("all"), "x", ASK),
        ],
    }

    def attempt():
        return ran(
            *flows[source],
            inputs={"one": (type_, value)},
            answers=[value, value],
            tools=StaticToolHost({"get": lambda: value}),
            state={"f": type_},
            persistent={"f": {"type": type_, "initial": value}},
        )

    if type_.startswith("page"):
        assert attempt().steps >= 1
    else:
        with pytest.raises(errors.TypeMismatch, match="has no `title`"):
            attempt()


def test_an_optional_field_is_found_inside_another_record():
    flow = b.emit("out", b.given("book", "cover", "title"))
    report = ran(flow, inputs={"book": ("book", {"cover": {}, "pages": []})})
    assert report.outputs["out"].value is None


@pytest.mark.parametrize("type_", ["album", "album[]", "album?", "int | album"])
def test_a_record_that_holds_a_file_is_not_put_into_a_prompt(type_):
    with pytest.raises(errors.TypeMismatch, match="`file` or `bytes`"):
        ran(b.ask(b.text(b.slot({"photos": []}, type_))), answers=["Seen."])


def test_a_granted_gate_is_still_granted_after_a_stop_and_only_once(tmp_path):
    post = b.call(b.tool("post", effects=["network"]))
    fields = {
        "policy": b.policy(network="requireApproval"),
        "tools": StaticToolHost({"post": lambda: "sent"}),
    }

    def resumed(*rest):
        flow = b.gate("network"), b.checkpoint("half"), *rest
        first = {"stop_at": "half", "approvals": ScriptedApprovals([True])}
        ran(*flow, options=first, **fields).resumption.save(tmp_path / "snapshot.json")
        return ran(*flow, options={"resume": load_resumption(tmp_path / "snapshot.json")}, **fields)

    assert resumed(post).steps == 1
    with pytest.raises(errors.ApprovalDenied):
        resumed(post, post)


def test_two_runs_do_not_share_their_unpriced_models():
    ran().spend.unpriced["stub-1"] = "changed by a caller"
    assert ran().spend.unpriced == Spend(0).unpriced == {}
