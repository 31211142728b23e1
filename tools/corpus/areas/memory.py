"""Persistent memory. Under contract 0.1 there is no store, so every field starts afresh."""

from corpus.drafts import Runs, case, run
from corpus.parts import ANSWER, DONE, FALSY, increment, kept, out
from ingot_conform.suite.builder import agent, items, read, ref, verify, write
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import (
    InvalidMemoryField,
    StateNotSet,
    TypeMismatch,
    UnknownMemoryField,
    VerificationFailed,
)

_FIELDS = {"motto": kept("string", "onward"), "visits": kept("int", 0)}
_VISIT = [*increment("visits", "memory"), read("visits", scope="memory", into="answer"), ANSWER]
_VISITOR = agent(*_VISIT, persistent=_FIELDS)


def _recall(field: str) -> Object:
    return read(field, scope="memory")


@case("memory.initial")
def starts_from_initial() -> Runs:
    """With no store, each field has its own `initial`."""
    flow = _recall("motto"), _recall("seen"), out(items(ref("$memory.motto"), ref("$memory.seen")))
    document = agent(*flow, persistent=_FIELDS | {"seen": kept("string[]", ["a"])})
    return run(document).finishes(["onward", ["a"]], never="stateWritten")


@case("memory.initial")
def falsy_initial_values() -> Runs:
    """An `initial` of zero, nothing, false or null seeds its field."""
    fields = {field: kept("json", value) for field, value in zip("abcdef", FALSY, strict=True)}
    values = items(*(ref(f"$memory.{field}") for field in fields))
    return run(agent(*map(_recall, fields), out(values), persistent=fields)).finishes(FALSY)


@case("memory.write", "memory.scope")
def write_then_read() -> Runs:
    """A persistent write is reported under the bare field name, and the next read sees it."""
    line = '{"event":"stateWritten","node":"n1","field":"visits"}'
    return run(_VISITOR).finishes(1, lines=[line])


@case("memory.scope")
def two_stores_with_one_field_name() -> Runs:
    """A working and a persistent field of one name have their own values and types."""
    flow = write("x", 2, scope="memory"), write("x", "working"), read("x"), _recall("x")
    both = out(items(ref("$state.x"), ref("$memory.x")))
    document = agent(*flow, both, state={"x": "string"}, persistent={"x": kept("int", 1)})
    return run(document).finishes(["working", 2])


@case("memory.scope", "state.unset")
def initial_does_not_seed_working_memory() -> Runs:
    """A read with no `scope` does not find the persistent field of that name."""
    document = agent(read("visits"), DONE, state={"visits": "int"}, persistent=_FIELDS)
    return run(document).fails(StateNotSet, "n0")


@case("memory.write")
def write_of_the_wrong_type() -> Runs:
    """A persistent write is checked against the persistent field's type."""
    script = run(agent(write("visits", "many", scope="memory"), DONE, persistent=_FIELDS))
    return script.fails(TypeMismatch, "n0", never="stateWritten")


@case("memory.write", "types.list")
def write_is_checked_inside() -> Runs:
    """The items of a list are checked before it is kept."""
    flow = write("seen", items("a", None), scope="memory"), DONE
    return run(agent(*flow, persistent={"seen": kept("string[]", [])})).fails(TypeMismatch, "n0")


@case("memory.validated")
def initial_of_the_wrong_type() -> Runs:
    """An `initial` is checked before the run starts, even if nothing reads it."""
    document = agent(DONE, persistent=_FIELDS | {"wishes": kept("string[]", ["a", 2])})
    return run(document, accepts=("ill-formed",)).is_refused(InvalidMemoryField)


@case("memory.validated")
def initial_of_null() -> Runs:
    """An `initial` of null is not a way to leave an `int` unset."""
    document = agent(DONE, persistent={"visits": kept("int", None)})
    return run(document, accepts=("ill-formed",)).is_refused(InvalidMemoryField)


@case("memory.reported")
def first_run_hands_back_every_field() -> Runs:
    """A run with an empty store hands back what it wrote, and what it did not."""
    return run(_VISITOR, memory={}).finishes(1, memory={"motto": "onward", "visits": 1})


@case("memory.supplied", "memory.initial")
def supplied_value_wins() -> Runs:
    """A supplied field starts from that value, and the others from their `initial`."""
    script = run(_VISITOR, memory={"visits": 41})
    return script.finishes(42, memory={"motto": "onward", "visits": 42})


@case("memory.supplied")
def falsy_supplied_values_win() -> Runs:
    """A stored zero, false or null is not an absent value."""
    stored = dict(zip("abcdef", FALSY, strict=True))
    document = agent(DONE, persistent=dict.fromkeys(stored, kept("json", "initial")))
    return run(document, memory=stored).finishes("done", memory=stored)


@case("memory.reported", "memory.scope")
def working_memory_is_not_handed_back() -> Runs:
    """Only persistent fields outlive the run."""
    flow = write("scratch", 1), write("visits", 9), DONE
    document = agent(*flow, state={"scratch": "int", "visits": "int"}, persistent=_FIELDS)
    return run(document, memory={}).finishes("done", memory={"motto": "onward", "visits": 0})


@case("memory.supplied", "memory.reported")
def across_runs() -> Runs:
    """A second run starts from what the first handed back."""
    first = run(_VISITOR, memory={}).finishes(1, memory={"motto": "onward", "visits": 1})
    return first + run(_VISITOR).finishes(2, memory={"motto": "onward", "visits": 2})


@case("memory.validated")
def supplied_value_of_the_wrong_type() -> Runs:
    """A stored value of the wrong type is refused, and not replaced by the `initial`."""
    return run(_VISITOR, memory={"motto": 7}).is_refused(InvalidMemoryField, "motto")


@case("memory.undeclared")
def supplied_field_is_not_declared() -> Runs:
    """A stored field that the document does not declare is refused, and not dropped."""
    return run(_VISITOR, memory={"heirloom": 1}).is_refused(UnknownMemoryField, "heirloom")


@case("memory.failed-run")
def failed_run_hands_back_nothing() -> Runs:
    """What a run wrote before it failed is not handed back."""
    document = agent(*_VISIT, verify("Thorough", False), persistent=_FIELDS)
    return run(document, memory={"visits": 1}).fails(VerificationFailed, "n4", "Thorough")


@case("memory.declared-listed")
def declared_fields_are_listed() -> Runs:
    """The refusal of a stored field lists those that the document declares."""
    script = run(agent(DONE, persistent=_FIELDS), memory={"heirloom": 1}, says=("motto", "visits"))
    return script.is_refused(UnknownMemoryField, "heirloom")
