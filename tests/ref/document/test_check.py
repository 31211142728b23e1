"""The one check of a document, from both sides: `validate` and a run."""

import io
import json
import random
from contextlib import suppress

import pytest

from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.suite.builder import agent, ask, branch, emit, loop, parallel, ref, verify
from ingot_conform.validate import validate
from ingot_ref import Completion, RunOptions, ScriptedApprovals, errors, parse_ir, run


class Agreeable:
    """Answers every call with something of its type, if one of a few values is."""

    name, streams = "agreeable", False

    def complete(self, request, on_delta):
        values = ("a", 1, True, [], {})
        fitting = [v for v in values if not request.types.mismatch(v, request.response_type)]
        return Completion(next(iter(fitting), None))


def errors_in(document):
    (result,) = validate(io.BytesIO(json.dumps(document).encode()), kind="ir").files
    return [error.message for error in result.errors]


def refusal_of(document, inputs=None):
    options = RunOptions(inputs=inputs or {}, approvals=ScriptedApprovals(otherwise=True))
    try:
        run(parse_ir(json.dumps(document).encode()), provider=Agreeable(), options=options)
    except errors.RunError as error:
        if isinstance(error.root_cause, errors.LimitExceeded) and error.node:
            return None  # An agent that now calls itself for ever is well formed.
        # Every gate is approved, so a denial means a call with no gate.
        is_malformed = isinstance(error.root_cause, (errors.MalformedIr, errors.ApprovalDenied))
        return str(error) if is_malformed else None
    return None


def nested(depth):
    node = emit("out", 1)
    for _ in range(depth):
        node = loop(1, node)
    return agent(node)


def ungated():
    document = agent(ask("a", into="a"))
    document["nodes"][0]["effects"] = ["model_access", "network"]
    return document | {"policy": {"network": {"decision": "requireApproval"}}}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (nested(130), "regions nest more than 128 deep"),
        (ungated(), "the `network` effect needs approval"),
        (agent(parallel([1], "x", verify("Fine"), into="all")), "no `binding` to collect"),
        (agent(emit("out", ref("a")), ask("a", into="a")), "`a`"),
        (agent(branch(False, [ask("a", into="a")]), emit("out", ref("a"))), "`a`"),
    ],
    ids=["nesting", "no gate", "nothing to collect", "read too soon", "bound in one arm"],
)
def test_what_a_run_refuses_validate_refuses(document, words):
    assert words in refusal_of(document)
    (message,) = errors_in(document)
    assert words in message


def test_a_fan_out_that_writes_and_a_condition_that_is_no_boolean_are_invalid():
    writes = agent(parallel([1], "x", emit("out", 1), ask("a", into="a"), into="all"))
    assert errors_in(writes) == ["the body of a `parallel` cannot hold `artifact.emit`"]
    assert errors_in(agent(branch("true", [emit("out", 1)]))) == ["this is never a boolean"]


def rewire(rng, document):
    """Change one link, binding or rule, which leaves the shape of the document as it was."""
    node = rng.choice(document["nodes"])
    ids = [None, "nowhere", *(other["id"] for other in document["nodes"])]
    match rng.randrange(4):
        case 0:
            node.pop("binding", None)
        case 1:
            node[rng.choice([k for k in ("next", "then", "else", "body") if k in node])] = (
                rng.choice(ids)
            )
        case 2:
            document["entry"] = rng.choice(ids)
        case 3:
            for rule in document["policy"].values():
                rule["decision"] = "requireApproval"


def test_whatever_validate_accepts_never_fails_as_malformed():
    rng, accepted, refused = random.Random(1), 0, 0
    for number in range(150):
        (first, *_) = numbered(1, number, ["approvals"]).case.runs
        for _ in range(4):
            document = json.loads(first.artifact)
            with suppress(IndexError):  # It has no node.
                rewire(rng, document)
            refusal = refusal_of(document, json.loads(first.inputs))
            if not errors_in(document):
                accepted += 1
                assert refusal is None, json.dumps(document)
            refused += refusal is not None
    assert accepted > 100 and refused > 30
