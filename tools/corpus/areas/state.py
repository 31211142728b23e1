"""Working memory."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, FALSY, out
from ingot_conform.suite.builder import (
    agent,
    ask,
    branch,
    items,
    literal,
    parallel,
    read,
    record,
    ref,
    write,
)
from ingot_ref.errors import StateNotSet, TypeMismatch
from ingot_ref.io.jsonio import Json

_POINT = {"point": record(x="int", y="int")}


def _cannot_hold(type_: str, value: Json) -> Runs:
    script = run(agent(write("slot", value), DONE, state={"slot": type_}, types=_POINT))
    return script.fails(TypeMismatch, "n0", never="stateWritten")


@case("state.read-write")
def read_gives_what_was_written() -> Runs:
    """A write is reported, and a read has no event of its own."""
    flow = write("n", 7), read("n"), out(ref("$state.n"))
    return run(agent(*flow, state={"n": "int"})).finishes(7, events="stateWritten n0 n", steps=0)


@case("state.read-write")
def write_replaces() -> Runs:
    """A second write replaces a list, and does not add to it."""
    flow = write("xs", items(1)), write("xs", items(2)), read("xs", into="answer"), ANSWER
    return run(agent(*flow, state={"xs": "int[]"})).finishes([2])


@case("state.read-write")
def same_value_is_still_a_write() -> Runs:
    """Writing what a field already holds is reported again."""
    script = run(agent(write("n", 1), write("n", 1), DONE, state={"n": "int"}))
    return script.finishes("done", events="stateWritten n0, stateWritten n1")


@case("state.read-write")
def falsy_values_are_set() -> Runs:
    """A field that holds zero, nothing, false or null has been written."""
    writes = [write(field, value) for field, value in zip("abcdef", FALSY, strict=True)]
    values = items(*(ref(f"$state.{field}") for field in "abcdef"))
    flow = *writes, *map(read, "abcdef"), out(values)
    return run(agent(*flow, state=dict.fromkeys("abcdef", "json"))).finishes(FALSY)


@case("state.read-write", "state.binding")
def read_is_a_snapshot() -> Runs:
    """What a read bound does not change when the field is written again."""
    flow = write("n", 1), read("n"), write("n", 2), out(ref("$state.n"))
    return run(agent(*flow, state={"n": "int"})).finishes(1)


@case("state.read-write", "flow.nesting")
def write_outlives_its_region() -> Runs:
    """A write inside a branch is there after it, also for a read inside a fan-out."""
    flow = branch(True, [write("n", 7)]), parallel(items(1), "x", read("n"), into="answer"), ANSWER
    return run(agent(*flow, state={"n": "int"})).finishes([7])


@case("state.binding")
def field_and_binding_of_one_name() -> Runs:
    """A field, a binding and the binding `$state.x` are all distinct, as is `_state_x`."""
    flow = ask("One?", into="x"), ask("Two?", into="_state_x"), write("x", "field"), read("x")
    document = agent(
        *flow, out(items(*map(ref, ["x", "_state_x", "$state.x"]))), state={"x": "text"}
    )
    return run(document, answers=["one", "two"]).finishes(["one", "two", "field"])


@case("json.any-key", "state.read-write")
def field_named_proto() -> Runs:
    """A field named `__proto__` holds what is written to it."""
    flow = write("__proto__", 7), read("__proto__", into="answer"), ANSWER
    return run(agent(*flow, state={"__proto__": "int"})).finishes(7)


@case("state.unset")
def read_before_write() -> Runs:
    """A field has no default, although another has been written."""
    document = agent(write("other", 1), read("n"), DONE, state={"n": "int", "other": "int"})
    return run(document).fails(StateNotSet, "n1")


@case("json.any-key", "state.unset")
def read_before_write_of_constructor() -> Runs:
    """A field named `constructor` is unset until it is written."""
    return run(agent(read("constructor"), DONE, state={"constructor": "json"})).fails(
        StateNotSet, "n0"
    )


@case("state.unset")
def input_is_not_state() -> Runs:
    """An input does not set the field of its name."""
    document = agent(read("n"), DONE, inputs={"n": "int"}, state={"n": "int"})
    return run(document, inputs={"n": 1}).fails(StateNotSet, "n0")


@case("state.validated")
def write_of_the_wrong_type() -> Runs:
    """A string is not stored in an `int`, and there is no `stateWritten`."""
    return _cannot_hold("int", "7")


@case("types.int-token", "state.validated")
def write_of_a_whole_float() -> Runs:
    """`2.0` is not stored in an `int`, and is not made one."""
    return _cannot_hold("int", 2.0)


@case("state.validated")
def write_of_a_boolean_as_a_number() -> Runs:
    """`true` is not stored in a `float`."""
    return _cannot_hold("float", True)


@case("state.validated")
def write_of_null() -> Runs:
    """Null does not clear a `string` field."""
    return _cannot_hold("string", None)


@case("state.validated", "types.record", "types.list")
def write_is_checked_all_the_way_down() -> Runs:
    """A list of records with one wrong field is not stored."""
    return _cannot_hold("point[]", [{"x": 1, "y": "2"}])


@case("state.validated")
def second_write_is_checked() -> Runs:
    """A field that holds a good value still refuses a bad one, whatever its literal claims."""
    flow = write("n", 1), write("n", literal("two", "int")), DONE
    return run(agent(*flow, state={"n": "int"})).fails(TypeMismatch, "n1")


@case("state.validated", "types.widening")
def integer_in_a_float_field() -> Runs:
    """An integer may be written to a `float`."""
    return run(agent(write("x", 1), DONE, state={"x": "float"})).finishes("done")
