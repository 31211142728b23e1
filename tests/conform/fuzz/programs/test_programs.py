"""The generator reaches what it claims to, and asks nothing that a correct runtime may refuse."""

import json
import statistics
import typing

import pytest
from hypothesis import HealthCheck, Phase, find, given, settings

from ingot_conform.fuzz.programs.assemble import assemble
from ingot_conform.fuzz.programs.fairness import is_fair
from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.fuzz.programs.sketch import (
    Avoided,
    Expr,
    ScriptedReply,
    Step,
    literal,
    program_of,
    steps_in,
)
from ingot_conform.fuzz.shrinking import removals
from ingot_conform.fuzz.strategies import cases
from ingot_conform.oracle import reference
from ingot_conform.oracle.traits import traits_of
from ingot_ref import errors, events
from ingot_ref.document import ir
from ingot_ref.formats.contract import EXTENSIONS

TEXT = literal("a", "string")
ASK = Step("llm.call", type="string", into="v", value=TEXT, replies=(ScriptedReply("a"),))
FAILING_ASK = Step("llm.call", type="string", into="w", value=TEXT, replies=(ScriptedReply(1),))
EMIT = Step("artifact.emit", "a", value=TEXT)
ROWS = ("interactions", "toolCalls", "consultations")


@pytest.fixture(scope="module")
def programs():
    return [numbered(1, number, EXTENSIONS) for number in range(500)]


def kinds_in(value):
    if isinstance(value, dict):
        yield value.get("kind")
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from kinds_in(part)


def test_every_kind_of_node_event_and_value_is_reached(programs):
    seen = [event for program in programs for event in program.events]
    assert {event["kind"] for event in seen if "kind" in event} == set(typing.get_args(ir.NodeKind))
    every_event = {kind.__struct_config__.tag for kind in typing.get_args(events.Event)}
    assert {event["event"] for event in seen} == every_event
    forms = {kind for p in programs for kind in kinds_in(json.loads(p.case.runs[0].artifact))}
    assert forms >= {form.__struct_config__.tag for form in typing.get_args(ir.Value)}


def test_every_failure_that_a_replay_can_have_is_reached(programs):
    failures = [program.error for program in programs]
    assert {type(error).__name__ for error in failures if error} == {
        *("MissingInput", "InvalidInput", "UnknownInput", "UnsupportedIrVersion", "NotResumable"),
        *("InvalidMemoryField", "UnknownMemoryField", "CapabilityDenied", "ApprovalDenied"),
        *("BudgetExceeded", "VerificationFailed", "ConsultationFailed", "InvalidResponse"),
        *("ToolError", "NoFittingRow", "StateNotSet", "TypeMismatch", "MalformedIr"),
        *("UnsupportedResponseType", "AgentNotAvailable", "OutputNotProduced"),
    }
    budgets = {error.budget for error in failures if isinstance(error, errors.BudgetExceeded)}
    assert budgets == {"steps", "tokens", "cost"}


def ingot_faults_in(program):
    steps = list(steps_in(program.sketch.main.body))
    results = [reply.value for step in steps if step.kind == "tool.call" for reply in step.replies]
    found = {
        "null result": None in results,
        "missing output": isinstance(program.error, errors.OutputNotProduced),
        "denied question": getattr(program.error, "effect", None) == "human",
        "no steps to lend": any(step.name == "fuzz.Last" for step in steps),
        "stop at the end": program.sketch.stops_at_its_end,
        "stop with a callee": program.sketch.stops and bool(program.case.runs[0].agents),
    }
    return {name for name in found if found[name]} | (
        traits_of(program.case) & {"type optional", "type union"}
    )


def test_what_ingot_gets_wrong_is_generated_unless_it_is_avoided(programs):
    assert len(set().union(*map(ingot_faults_in, programs))) == 8
    avoiding = (numbered(1, n, EXTENSIONS, Avoided(ingot_faults=True)) for n in range(100, 250))
    assert set().union(*map(ingot_faults_in, avoiding)) == set()


def test_most_programs_run_deep(programs):
    depths = [sum("kind" in event for event in program.events) for program in programs]
    assert statistics.median(depths) >= 5
    assert (
        sum(p.error is not None and depth <= 1 for p, depth in zip(programs, depths, strict=True))
        < len(programs) / 5
    )


def test_a_program_that_finishes_uses_every_row_of_its_cassette(programs):
    for case in (program.case for program in programs if not program.error):
        cassette = json.loads(case.runs[0].cassette)
        asked = sum(len(played.requests) for played in reference.play(case))
        assert asked == sum(len(cassette.get(rows, ())) for rows in ROWS)


def test_a_seed_gives_the_same_programs_and_another_seed_others(programs):
    assert [numbered(1, n, EXTENSIONS).case for n in range(30)] == [p.case for p in programs[:30]]
    assert all(numbered(2, n, EXTENSIONS).case != programs[n].case for n in range(100, 110))


@pytest.mark.parametrize("extensions", [(), ("memory", "prices"), ("agents", "resumption")])
def test_the_strategy_needs_only_the_extensions_that_it_is_given(extensions):
    needed = set()

    @settings(
        max_examples=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(cases(extensions))
    def check(case):
        needed.update(case.needs)
        assert b'"consult"' not in case.runs[0].artifact

    check()
    assert needed <= set(extensions)
    # What 40 examples reach depends on Hypothesis's release, and on the modules that are loaded.
    search = settings(max_examples=2000, derandomize=True, database=None, phases=[Phase.generate])
    for name in set(extensions) - needed:
        find(cases(extensions), lambda case, name=name: name in case.needs, settings=search)


def test_every_cut_of_a_program_is_still_well_formed(programs):
    """A cut may change how a run ends, but leaves no reference dangling and no type broken."""
    tried = 0
    for program in programs[20:32]:
        observed = removals.observe(program.sketch)
        for make in removals.PASSES:
            for cut in list(make(program.sketch, observed))[::3]:
                error = str(assemble(removals.without_dangling_reads(cut, observed)).error)
                assert not any(
                    mistake in error for mistake in ("is bound", "has no `", "an operator")
                )
                tried += 1
    assert tried > 100


def test_shrinking_still_avoids_what_the_program_was_asked_to():
    avoided = Avoided(ingot_faults=True, de_facto=True)
    sketch = numbered(1, 40, EXTENSIONS, avoided).sketch
    observed = removals.observe(sketch)
    smaller = [one for make in removals.PASSES for one in make(sketch, observed)]
    assert {one.avoided for one in smaller} == {avoided}


def fan_out(*replies):
    body = (Step("llm.call", type="string", into="v", value=TEXT, replies=replies),)
    return Step("parallel", "item", value=literal(["a", "b"], "string[]"), body=body)


def absorbed(*flow):
    return Step("agent.call", "fuzz.Helper", body=(*flow, EMIT), fallback=TEXT)


def sum_of(left, right):
    total = Expr("+", "int", (literal(left, "int"), literal(right, "int")))
    return Step("artifact.emit", "a", value=total)


def within(taken, step):
    return Step("branch", value=literal(taken, "bool"), body=(step,))


FLAW = Step("branch", value=literal(1, "json"), flawed=True)


@pytest.mark.parametrize(
    ("fair", "unfair"),
    [
        (
            fan_out(ScriptedReply("a"), ScriptedReply(1)),
            fan_out(ScriptedReply(1), ScriptedReply("a")),
        ),
        (absorbed(FAILING_ASK), absorbed(ASK, FAILING_ASK)),
        (absorbed(), absorbed(Step("artifact.emit", "b", value=TEXT))),
        (sum_of(2**63 - 2, 1), sum_of(2**63 - 1, 1)),
        (within(True, FLAW), within(False, FLAW)),
        (within(True, EMIT), within(False, EMIT)),
        (
            Step("artifact.emit", "a", value=literal(0.3, "float")),
            Step("artifact.emit", "a", value=literal(0.9856906946328695, "float")),
        ),
    ],
    ids=["drain", "spent", "outputs", "overflow", "flaw", "missing", "float"],
)
def test_a_program_that_strays_into_a_contested_question_is_turned_away(fair, unfair):
    assert is_fair(assemble(program_of(fair)))
    assert not is_fair(assemble(program_of(unfair)))
