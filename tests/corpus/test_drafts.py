"""A case whose golden does not bear out its author's claims is never written."""

import pytest

from corpus.drafts import FaultyCase, case, run
from corpus.parts import DONE, asking
from ingot_conform.suite.builder import agent, ask, loop
from ingot_ref.errors import InvalidResponse, MalformedIr

GOOD, BAD = asking("int", 1), asking("int", "one")


def built(runs, clause="model.call"):
    return case(clause)(lambda: runs).build()


@pytest.mark.parametrize(
    ("runs", "fault"),
    [
        (GOOD.finishes(1.0), "outputs"),
        (GOOD.writes({"out.json": b"1"}), "outputs"),
        (GOOD.finishes(1, steps=2), "steps"),
        (GOOD.finishes(1, usage=(10, 6)), "usage"),
        (GOOD.finishes(1, never="modelCall"), "never"),
        (GOOD.finishes(1, events="modelCall bool"), "events"),
        (GOOD.finishes(1, events="nodeStarted n0"), "events"),
        (GOOD.finishes(1, lines=['{"event": "emitted"}']), "lines"),
        (GOOD.finishes(1, hashed=[["n0", "Well?", "int"]]), "digests"),
        (GOOD.finishes(1, memory={"n": 1}), "memory"),
        (GOOD.finishes(1, unpriced=["stub-1"]), "unpriced"),
        (BAD.finishes(1), "outcome"),
        (BAD.fails(MalformedIr, "n0"), "cause"),
        (BAD.fails(InvalidResponse, "n1"), "last node"),
        (BAD.is_refused(InvalidResponse), "last node"),
    ],
)
def test_each_kind_of_false_claim_is_refused(runs, fault):
    with pytest.raises(FaultyCase, match=f"^{fault}"):
        built(runs)


def test_a_scripted_answer_that_nothing_asks_for_is_refused():
    with pytest.raises(FaultyCase, match="2 lines are scripted, and 1 were recorded"):
        run(agent(ask("Well?"), DONE), answers=["a", "b"])


def test_a_finished_run_may_leave_no_row_unused():
    recorded = {"document": agent(loop(2, ask("Well?")))}
    script = run(agent(loop(1, ask("Well?")), DONE), recorded=recorded, answers="ab")
    with pytest.raises(FaultyCase, match="rows left"):
        built(script.finishes("done"))


def test_the_basis_follows_from_the_clauses_which_must_exist():
    assert built(GOOD.finishes(1)).manifest.basis == "spec"
    assert built(GOOD.finishes(1), "json.pretty").manifest.basis == "de-facto"
    with pytest.raises(FaultyCase, match="must name one first"):
        case("model.call", "json.pretty")(lambda: GOOD.finishes(1)).build()
    with pytest.raises(FaultyCase, match="no such clause: model"):
        built(GOOD.finishes(1), "model")
