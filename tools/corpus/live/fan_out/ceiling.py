"""How many calls may be open at once."""

from collections.abc import Sequence

from corpus.drafts import Runs, case
from corpus.live.fan_out import (
    DELEGATE,
    DESCRIBE,
    DESCRIBE_INPUT,
    PILOT,
    PORTS,
    THREE,
    TWO,
    notes_on,
    over,
    pilot,
)
from corpus.live.lines import Line, says
from corpus.live.writing import LiveScript, check, live
from corpus.parts import DONE, POST
from ingot_conform.live.script import Check, Hold
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    call,
    consult,
    delegate,
    gate,
    given,
    items,
    parallel,
    policy,
    ref,
    text,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json

_GATED, _ASKING = policy(external_write="requireApproval"), policy(human="allow")
_HUMAN = "human", "model_access"


def _crowding(notes: Sequence[str], most: int) -> list[Line]:
    """Each reply waits for one more request than may be open."""
    return [says(note, hold=Hold(until_open=most + 1)) for note in notes]


def _peak(most: int, clause: str = "flow.map-ceiling") -> Check:
    return check("peak", clause, most=most)


def _within(most: int, document: Object, notes: Sequence[str], **options: Json) -> LiveScript:
    answers = _crowding(notes, most)
    return live(document, answers=answers, max_concurrency=most, checks=[_peak(most)], **options)


def _with_a_person(document: Object, notes: Sequence[str], **options: Json) -> LiveScript:
    checks = [_peak(1, "flow.map-one-person"), check("in-order", "flow.map-one-person")]
    return live(document, answers=_crowding(notes, 1), max_concurrency=4, checks=checks, **options)


@case("flow.map-ceiling")
def calls_in_flight_stay_within_the_ceiling() -> Runs:
    """With `max-concurrency = 2`, no third request arrives while two are open."""
    script = _within(2, over(PORTS, DESCRIBE), notes_on(PORTS), dialect="each")
    return script.finishes(notes_on(PORTS))


@case("flow.map-ceiling")
def ceiling_of_one_is_sequential() -> Runs:
    """With `max-concurrency = 1`, no two requests are open at once."""
    return _within(1, over(THREE, DESCRIBE), notes_on(THREE)).finishes(notes_on(THREE))


@case("flow.map-ceiling")
def freed_place_is_taken_by_one_element() -> Runs:
    """The ceiling still holds after quick elements have ended beside a slow one."""
    answers = _crowding(notes_on(PORTS), 3)
    answers[1:3] = map(says, notes_on(PORTS[1:3]))
    script = live(over(PORTS, DESCRIBE), answers=answers, max_concurrency=3, checks=[_peak(3)])
    return script.finishes(notes_on(PORTS))


@case("flow.map-default-ceiling")
def ceiling_has_a_modest_default() -> Runs:
    """With no `max-concurrency`, a fan-out of 40 has no more than 32 requests open at once."""
    berths = [f"berth {number}" for number in range(10, 50)]
    answers = _crowding(notes_on(berths), 32)
    checks = [_peak(32, "flow.map-default-ceiling")]
    return live(over(berths, DESCRIBE), answers=answers, checks=checks).finishes(notes_on(berths))


@case("flow.map-ceiling")
def nested_fan_out_shares_the_ceiling() -> Runs:
    """A fan-out within a fan-out does not multiply the ceiling."""
    question = ask(text("Describe ", ref("port"), " by ", ref("time"), "."), into="note")
    document = over(TWO, parallel(items("day", "night"), "time", question, into="notes"))
    return _within(2, document, [*"abcd"]).finishes([["a", "b"], ["c", "d"]])


@case("flow.map-ceiling")
def fan_out_of_a_sub_agent_shares_the_ceiling() -> Runs:
    """A fan-out is nested all the same if a sub-agent stands between the two."""
    question = ask(text("Describe ", given("port"), " by ", ref("time"), "."), into="note")
    agents = pilot(parallel(items("day", "night"), "time", question, into="answer"))
    script = _within(2, over(TWO, DELEGATE), [*"abcd"], agents=agents)
    return script.finishes([["a", "b"], ["c", "d"]])


@case("flow.map-one-person")
def body_with_a_gate_is_sequential() -> Runs:
    """A gate in the body makes the ceiling one, for the calls before the gate too."""
    first = ask(text("Locate ", ref("port"), "."))
    document = over(TWO, first, gate("external_write"), DESCRIBE, policy=_GATED)
    script = _with_a_person(document, ["West", "BREST", "North", "CORK"], approvals=(True, True))
    return script.finishes(notes_on(TWO))


@case("flow.map-one-person")
def gate_within_a_branch_makes_the_body_sequential() -> Runs:
    """A gate counts wherever it stands in the body, even in an arm that no element takes."""
    document = over(TWO, branch(False, [gate("external_write")]), DESCRIBE, policy=_GATED)
    return _with_a_person(document, notes_on(TWO), approvals=()).finishes(notes_on(TWO))


@case("flow.map-one-person")
def sub_agent_that_asks_a_person_makes_the_body_sequential() -> Runs:
    """A body reaches the one person through its sub-agent, and the questions come in order."""
    question = consult(text("Call at ", given("port"), "?"), args={"context": given("port")})
    agents = pilot(DESCRIBE_INPUT, question, policy=_ASKING)
    calling = delegate(PILOT, {"port": ref("port")}, into="note", effects=_HUMAN)
    document = over(TWO, calling, policy=_ASKING)
    script = _with_a_person(document, notes_on(TWO), agents=agents, replies=["yes", "no"])
    return script.finishes(notes_on(TWO))


@case("consult.in-fan-out", "flow.map-one-person")
def question_in_a_body_is_refused_or_asked_in_turn() -> Runs:
    """No compiler writes a question in a fan-out. A runtime that runs one does so in sequence."""
    question = consult("Call there?", args={"context": ref("note")}, into="reply")
    document = over(TWO, DESCRIBE, question, policy=_ASKING)
    script = _with_a_person(document, notes_on(TWO), replies=["yes", "no"], accepts=("ill-formed",))
    return script.finishes(["yes", "no"])


@case("flow.map-ceiling")
def compilable_fan_out_stays_within_the_ceiling() -> Runs:
    """The ceiling holds in a document that a compiler would write, which emits no list."""
    document = agent(parallel(items(*THREE), "port", DESCRIBE), DONE)
    return _within(2, document, notes_on(THREE)).finishes("done")


@case("flow.map-one-person")
def compilable_body_with_a_gate_is_sequential() -> Runs:
    """A gate that stands before its call, as a compiler puts it, makes the ceiling one."""
    body = DESCRIBE, gate("external_write"), call(POST, into="posted")
    document = agent(parallel(items(*TWO), "port", *body), DONE, policy=_GATED)
    script = _with_a_person(document, notes_on(TWO), results=["a", "b"], approvals=(True, True))
    return script.finishes("done")
