"""Replies that come in any order, and what must not show it."""

from collections.abc import Sequence

from corpus.drafts import Runs, case
from corpus.live.fan_out import (
    DELEGATE,
    DESCRIBE,
    DESCRIBE_INPUT,
    RATE,
    THREE,
    TWO,
    notes_on,
    over,
    pilot,
)
from corpus.live.lines import Line, says
from corpus.live.writing import live
from corpus.parts import DONE
from ingot_conform.live.checks.always import STREAMED_CEILING
from ingot_conform.live.script import Hold
from ingot_conform.suite.builder import (
    agent,
    ask,
    items,
    parallel,
    ref,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage


def _last_first(notes: Sequence[Json]) -> list[Line]:
    """Each reply waits for the next element's, and has counts of its own."""
    return [
        says(note, usage=Usage(10 + n, 5 + n), hold=Hold(after=(n + 1,)[: len(notes) - n - 1]))
        for n, note in enumerate(notes)
    ]


@case("flow.map-event-order", "flow.map-result")
def replies_in_reverse_keep_the_order() -> Runs:
    """Events and the list are in element order, though the last element is answered first."""
    answers = _last_first(notes_on(THREE))
    script = live(over(THREE, DESCRIBE), answers=answers, max_concurrency=3, dialect="each")
    return script.finishes(notes_on(THREE))


@case("flow.map-event-order")
def eleventh_element_comes_after_the_tenth() -> Runs:
    """Order is by the number of the element, also over more elements than the ceiling."""
    berths = [f"berth {letter}" for letter in "LKJIHGFEDCBA"]
    answers = [says(berth, usage=Usage(n, 1)) for n, berth in enumerate(notes_on(berths))]
    answers[0] = says("BERTH L", hold=Hold(after=(2,)))
    script = live(over(berths, DESCRIBE), answers=answers, max_concurrency=3)
    return script.finishes(notes_on(berths))


@case("flow.map-event-order", "model.request")
def each_iteration_keeps_its_events_and_bindings_together() -> Runs:
    """The second element ends between the first one's two calls, and nothing is mixed."""
    first = says("Naval base", hold=Hold(after=(2,))), says("Fair", hold=Hold(after=(3,)))
    answers = [*first, "River town", "Good"]
    script = live(over(TWO, DESCRIBE, RATE), answers=answers, max_concurrency=2)
    return script.finishes(["Fair", "Good"])


@case("flow.map-event-order")
def events_of_sub_agents_are_in_element_order() -> Runs:
    """A sub-agent's events and tokens stay with the element that called it."""
    answers, agents = _last_first(notes_on(TWO)), pilot(DESCRIBE_INPUT)
    script = live(over(TWO, DELEGATE), agents=agents, answers=answers, max_concurrency=2)
    return script.finishes(notes_on(TWO))


@case("model.request")
def requests_of_a_fan_out_are_whole() -> Runs:
    """Each element's request has the system text, its own context, the schema and a cap."""
    arguments = {"system": "Answer as a pilot.", "context": ref("port")}
    document = over(TWO, ask("How deep is it?", "int", arguments, into="depth"))
    answers = [says(depth).demanding(ceiling=STREAMED_CEILING) for depth in (9, 12)]
    return live(document, answers=answers, max_concurrency=2).finishes([9, 12])


@case("model.request")
def equal_elements_are_each_asked() -> Runs:
    """Two equal elements are two requests, though the first is still open."""
    script = live(over(["Cork"] * 2, DESCRIBE), answers=["CORK"] * 2, max_concurrency=2)
    return script.finishes(["CORK"] * 2)


@case("model.ceiling")
def cap_after_a_fan_out_counts_every_element() -> Runs:
    """The tokens of all iterations are charged before the next request is made."""
    fan_out = parallel(items(*THREE), "port", DESCRIBE, into="notes")
    document = agent(fan_out, ask("Sum up."), DONE, budget={"tokens": 1000})
    answers = [*notes_on(THREE), says("Wet.").demanding(ceiling=955)]
    return live(document, answers=answers, max_concurrency=3).finishes("done")
