"""Documents that a compiler would write, for the rules whose other cases no compiler writes.

A valid program cannot emit a number or a list. These show one through the arm that a branch takes,
or through the prompt or the arguments that a row is hashed over.
"""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import CLOCK, DONE, POST, increment, kept, out, taking
from ingot_conform.suite.builder import (
    Form,
    ToolFailure,
    agent,
    ask,
    binary,
    branch,
    call,
    checkpoint,
    consult,
    delegate,
    gate,
    given,
    items,
    length,
    loop,
    parallel,
    policy,
    read,
    record,
    ref,
    text,
    tool,
    unary,
    verify,
    write,
)
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import (
    ApprovalDenied,
    InvalidMemoryField,
    StateNotSet,
    UnknownMemoryField,
    UnsupportedResponseType,
    VerificationFailed,
)
from ingot_ref.io.jsonio import Json

_HELPER = "conformance.Helper"
_DESCRIBE = ask(text("Describe ", ref("port")), "string", into="line")
_RECALL = read("motto", scope="memory"), out(ref("$memory.motto"), "text")
_MOTTO = {"motto": kept("string", "onward")}
_GATED = policy(external_write="requireApproval")


def _deciding(*checks: tuple[Form, bool], declared: Json = None, **options: Json) -> Runs:
    """A run with one branch on each condition, which must come out as stated."""
    document = agent(*(branch(condition) for condition, _ in checks), DONE, **declared or {})
    arms = ", ".join(f"branchTaken {'then' if holds else 'else'}" for _, holds in checks)
    return run(document, **options).finishes("done", events=arms)


def _comparing(op: str, *rows: tuple[Json, Json, bool]) -> list[tuple[Form, bool]]:
    return [(binary(lhs, op, rhs), holds) for lhs, rhs, holds in rows]


def _mapping(ports: list[str], *after: Object, answers: Json) -> Script:
    flow = parallel(items(*ports), "port", _DESCRIBE, into="lines"), *after, DONE
    return run(agent(*flow), answers=answers)


@case("types.widening")
def integer_as_a_float() -> Runs:
    """An input of 2 is taken for a `float`, and lies between 1.5 and 2.5."""
    checks = _comparing(">", (given("depth"), 1.5, True), (given("depth"), 2.5, False))
    return _deciding(*checks, declared={"inputs": {"depth": "float"}}, inputs={"depth": 2})


@case("types.json")
def json_input_is_emitted() -> Runs:
    """A `json` input holds every kind of value, and a `json` output gives them back."""
    value: list[Json] = [None, False, 7, "seven", [], {"depth": 2}]
    return taking("json", value).finishes(value)


@case("values.ref")
def field_of_a_field() -> Runs:
    """A reference follows one field after another."""
    types = {"port": record(name="string"), "trip": record(start="port", end="port")}
    document = agent(
        out(given("trip", "end", "name"), "text"), inputs={"trip": "trip"}, types=types
    )
    trip = {"start": {"name": "Oslo"}, "end": {"name": "Cork"}}
    return run(document, inputs={"trip": trip}).finishes("Cork")


@case("values.list", "digests.invocation")
def list_as_an_argument() -> Runs:
    """A list reaches a tool with its items evaluated, nested and in order."""
    plot = tool("chart.plot", params={"rows": "int[][]"})
    rows = items(items(binary(1, "+", 1), 1), items(3))
    hashed = [["conformance.Main", "mcp:chart.plot", "string", "rows", "[[2,1],[3]]"]]
    script = run(agent(call(plot, {"rows": rows}), DONE), results=["drawn"])
    return script.finishes("done", hashed=hashed)


@case("values.pure")
def conditions_cost_no_step() -> Runs:
    """Operators and `len` cost no step, so the one step of the budget is left for the call."""
    condition = binary(binary(length(items(1, 2)), "+", 1), ">", 2)
    document = agent(branch(condition, [ask("Well?")]), DONE, budget={"steps": 1})
    return run(document, answers="a").finishes("done", steps=1)


@case("values.equality")
def equality_decides_a_branch() -> Runs:
    """`==` and `!=` tell equal numbers, strings and booleans from unequal ones."""
    rows = [(1, 1, True), (1, 2, False), ("a", "a", True), ("a", "A", False), (True, False, False)]
    opposite = [(lhs, rhs, not holds) for lhs, rhs, holds in rows]
    return _deciding(*_comparing("==", *rows), *_comparing("!=", *opposite))


@case("values.ordering")
def order_decides_a_branch() -> Runs:
    """Each of the four comparisons is right below, at and above its boundary."""
    return _deciding(
        *_comparing("<", (9, 10, True), (10, 10, False), (11, 10, False)),
        *_comparing("<=", (9, 10, True), (10, 10, True), (11, 10, False)),
        *_comparing(">", (9, 10, False), (10, 10, False), (11, 10, True)),
        *_comparing(">=", (9, 10, False), (10, 10, True), (11, 10, True)),
    )


@case("values.logic")
def logic_decides_a_branch() -> Runs:
    """`&&`, `||` and `!` follow their truth tables."""
    pairs = [(lhs, rhs) for lhs in (False, True) for rhs in (False, True)]
    return _deciding(
        *_comparing("&&", *((lhs, rhs, lhs and rhs) for lhs, rhs in pairs)),
        *_comparing("||", *((lhs, rhs, lhs or rhs) for lhs, rhs in pairs)),
        (unary("!", True), False),
        (unary("!", False), True),
    )


@case("values.arithmetic")
def sums_decide_a_branch() -> Runs:
    """Sums, differences and negations of integers and fractions have their values."""
    difference = binary(binary(10, "-", 3), "-", 2)
    rows = [(binary(2, "+", 3), 5, True), (difference, 5, True), (difference, 9, False)]
    fraction, negation = binary(0.5, "+", 0.25), binary(unary("-", 2), "+", 3)
    return _deciding(*_comparing("==", *rows, (fraction, 0.75, True), (negation, 1, True)))


@case("values.len")
def length_decides_a_branch() -> Runs:
    """`len` counts the items of a list and the letters of a word."""
    rows = [(length(items(7, 8)), 2, True), (length("tides"), 5, True), (length(""), 1, False)]
    return _deciding(*_comparing("==", *rows))


@case("flow.map")
def each_element_is_bound() -> Runs:
    """The body of a fan-out sees each element under the binder's name."""
    hashed = [["n1", "", f"Describe {port}", "string"] for port in ("Oslo", "Cork")]
    return _mapping(["Oslo", "Cork"], answers=["icy", "wet"]).finishes("done", hashed=hashed)


@case("flow.map-result", "flow.map")
def results_feed_the_next_fan_out() -> Runs:
    """A fan-out collects what its body gave, and not null, so the next one can ask about each."""
    again = parallel(ref("lines"), "said", ask(text("Shorten ", ref("said")), into="brief"))
    script = _mapping(["Oslo", "Cork"], again, answers=["icy", "wet", "i", "w"])
    return script.finishes("done", steps=4)


@case("flow.map-count")
def iterations_are_counted() -> Runs:
    """Three elements are announced as 0, 1 and 2, each with the total."""
    events = "mapIteration 0 3, mapIteration 1 3, mapIteration 2 3"
    return _mapping(["Oslo", "Cork", "Vigo"], answers="abc").finishes("done", events=events)


@case("flow.map-sequential", "flow.map-result")
def rows_go_to_elements_in_turn() -> Runs:
    """Two equal elements take their rows in order, and their results keep that order."""
    first = parallel(ref("lines"), "said", ask(text("Repeat ", ref("said")), into="echo"))
    script = _mapping(["Oslo", "Oslo"], first, answers=["icy", "dark", "icy", "dark"])
    return script.finishes("done")


@case("flow.map-event-order")
def iterations_do_not_interleave() -> Runs:
    """Both calls of the first element are in the stream before the second element starts."""
    body = _DESCRIBE, ask(text("Shorten ", ref("line")), into="brief")
    document = agent(parallel(items("Oslo", "Cork"), "port", *body), DONE)
    events = ", ".join(f"mapIteration {index}, modelCall n1, modelCall n2" for index in (0, 1))
    return run(document, answers="abcd").finishes("done", events=events)


@case("budgets.step-charge")
def only_the_call_costs_a_step() -> Runs:
    """Stores, loops, checks and checkpoints leave a budget of one step to the call."""
    flow = write("n", 0), loop(2, *increment("n")), verify("Sound", True), checkpoint("ready")
    document = agent(*flow, ask("Well?"), DONE, state={"n": "int"}, budget={"steps": 1})
    return run(document, answers="a").finishes("done", steps=1)


@case("tools.no-effect")
def handle_is_emitted_and_no_file_written() -> Runs:
    """A replayed write gives its handle to a `file` output, and the file itself does not appear."""
    save = tool("files.write", "file", ["filesystem_write"], {"path": "string"})
    flow = call(save, {"path": "copy.txt"}, into="saved"), out(ref("saved"), "file")
    document = agent(*flow, policy=policy(filesystem_write="allow"))
    return run(document, results=[{"path": "copy.txt"}]).finishes({"path": "copy.txt"})


@case("agents.fresh-run")
def callee_has_its_own_names() -> Runs:
    """A callee's binding and field leave its caller's of the same names as they were."""
    own = ask("Mine?", "string", into="said"), write("note", ref("said"))
    both = text(ref("said"), " ", ref("$state.note"))
    state = {"note": "string"}
    main = agent(*own, delegate(_HELPER), read("note"), out(both, "text"), state=state)
    helper = agent(*own, DONE, name=_HELPER, state=state)
    return run(main, agents=[helper], answers=["caller", "callee"]).finishes("caller caller")


@case("agents.own-policy")
def callee_needs_no_second_approval() -> Runs:
    """A caller's `requireApproval` gates the call, and the callee then acts on its own `allow`."""
    effects = ["external_write", "model_access"]
    main = agent(gate("external_write"), delegate(_HELPER, effects=effects), DONE, policy=_GATED)
    helper = agent(call(POST), DONE, name=_HELPER, policy=policy(external_write="allow"))
    script = run(main, agents=[helper], results=["posted"], approvals=(True,))
    return script.finishes("done", events="approvalRequested n0")


@case("agents.own-memory")
def callee_has_its_own_memory() -> Runs:
    """A callee starts from its own `initial`, and its write does not reach its caller."""
    flow = delegate(_HELPER, into="heard"), branch(binary(ref("heard"), "==", "inward")), *_RECALL
    own = {"motto": kept("string", "inward")}
    helper = agent(*_RECALL, write("motto", "lost", scope="memory"), name=_HELPER, persistent=own)
    script = run(agent(*flow, persistent=_MOTTO), agents=[helper])
    return script.finishes("onward", events="branchTaken then")


@case("consult.asked")
def question_has_a_placeholder() -> Runs:
    """A question is announced as it was rendered, and its answer is bound."""
    flow = consult(text(given("guest"), "?"), into="drink"), out(ref("drink"), "text")
    document = agent(*flow, inputs={"guest": "string"}, policy=policy(human="allow"))
    script = run(document, inputs={"guest": "Ada"}, replies=["tea"])
    return script.finishes("tea", events="consultationAsked Ada?, consultationAnswered tea")


@case("fallback.not-people", "approvals.denied")
def denied_call_does_not_fall_back() -> Runs:
    """A call whose gate is denied ends the run, although it has a fallback."""
    flow = gate("external_write"), call(POST, fallback="unsent"), DONE
    script = run(agent(*flow, policy=_GATED), results=["posted"], approvals=(False,))
    return script.fails(ApprovalDenied, "n0", never="fallbackTaken")


@case("fallback.not-malformed", "model.not-requestable")
def request_for_a_file_does_not_fall_back() -> Runs:
    """The compiler lets `ask<file>` through, and a fallback does not hide that it cannot be run."""
    document = agent(ask("Draw.", "file", fallback=given("spare")), DONE, inputs={"spare": "file"})
    script = run(document, inputs={"spare": {"path": "blank.png"}})
    return script.fails(UnsupportedResponseType, "n0", never="fallbackTaken")


@case("fallback.recursive", "fallback.event")
def failed_tool_of_a_callee_is_absorbed() -> Runs:
    """A caller takes its fallback when its callee's tool fails, and a check then sees that."""
    # It ends in a failed check, since the specs leave the totals after such a call open.
    check = verify("Answered", binary(ref("said"), "!=", "none"), {"said": ref("said")})
    main = agent(delegate(_HELPER, into="said", fallback="none"), check, DONE)
    script = run(main, agents=[agent(call(CLOCK), DONE, name=_HELPER)], results=[ToolFailure()])
    return script.fails(VerificationFailed, "n1", "Answered", events="fallbackTaken agent")


@case("fallback.reads")
def fallback_reads_a_field() -> Runs:
    """A fallback gives the value of the field that was read for it."""
    asking = ask("Name?", "string", into="name", fallback=ref("$state.spare"))
    flow = write("spare", "Ada"), read("spare"), asking, out(ref("name"), "text")
    return run(agent(*flow, state={"spare": "string"}), answers=[7]).finishes("Ada")


@case("verify.own-bindings")
def parameters_have_the_names_of_other_inputs() -> Runs:
    """A check reads the inputs `a` and `b`, although its parameters have those names swapped."""
    check = verify("Above", binary(given("a"), ">", given("b")), {"b": given("a"), "a": given("b")})
    document = agent(check, DONE, inputs={"a": "int", "b": "int"})
    return run(document, inputs={"a": 2, "b": 1}).finishes("done", events="verified passed")


@case("state.unset")
def field_is_written_in_the_other_arm() -> Runs:
    """A field that only an arm not taken would have written cannot be read."""
    flow = branch(False, [write("note", "set")]), read("note"), branch(_is_empty("note")), DONE
    return run(agent(*flow, state={"note": "string"})).fails(StateNotSet, "n2")


def _is_empty(field: str) -> Form:
    return binary(ref(f"$state.{field}"), "==", "")


@case("state.binding")
def read_collides_with_no_name() -> Runs:
    """Reading the field `x` leaves the bindings `x` and `_state_x` alone."""
    flow = ask("One?", "string", into="x"), ask("Two?", "string", into="_state_x"), write("x", "c")
    joined = text(ref("x"), ref("_state_x"), ref("$state.x"))
    document = agent(*flow, read("x"), out(joined, "text"), state={"x": "string"})
    return run(document, answers="ab").finishes("abc")


@case("memory.initial")
def initial_value_is_emitted() -> Runs:
    """On a first run, a persistent field holds its `initial`."""
    return run(agent(*_RECALL, persistent=_MOTTO)).finishes("onward")


@case("memory.supplied")
def stored_value_is_emitted() -> Runs:
    """On a later run, a persistent field holds what the caller stored."""
    stored = {"motto": "upward"}
    return run(agent(*_RECALL, persistent=_MOTTO), memory=stored).finishes("upward", memory=stored)


@case("memory.validated")
def stored_number_is_no_string() -> Runs:
    """A stored number for a `string` field is refused by name, although nothing reads it."""
    script = run(agent(DONE, persistent=_MOTTO), memory={"motto": 7})
    return script.is_refused(InvalidMemoryField, "motto")


@case("memory.undeclared")
def stored_field_of_an_older_version() -> Runs:
    """A stored field that the agent no longer declares is refused by name."""
    script = run(agent(DONE, persistent=_MOTTO), memory={"motto": "upward", "heirloom": 1})
    return script.is_refused(UnknownMemoryField, "heirloom")


@case("memory.scope")
def each_root_has_its_own_store() -> Runs:
    """`state.motto` and `memory.motto` are two fields."""
    both = text(ref("$state.motto"), " ", ref("$memory.motto"))
    flow = write("motto", "rest"), read("motto"), read("motto", scope="memory"), out(both, "text")
    return run(agent(*flow, state={"motto": "string"}, persistent=_MOTTO)).finishes("rest onward")


@case("memory.write")
def persistent_write_is_read_back() -> Runs:
    """A persistent write is reported as `stateWritten`, and the next read gives its value."""
    document = agent(write("motto", "upward", scope="memory"), *_RECALL, persistent=_MOTTO)
    return run(document).finishes("upward", events="stateWritten motto")


@case("memory.failed-run")
def failed_check_keeps_no_write() -> Runs:
    """A run that writes a persistent field and then fails its check hands nothing back."""
    flow = write("motto", "upward", scope="memory"), verify("Thorough", False), DONE
    script = run(agent(*flow, persistent=_MOTTO), memory={"motto": "inward"})
    return script.fails(VerificationFailed, "n1", "Thorough")


@case("cassettes.recorded-value")
def recorded_zero_and_false() -> Runs:
    """A recorded 0, `false` or empty string is served as it is."""
    asks = ask("Count?", "int", into="n"), ask("Sure?", "bool", into="yes"), ask("Note?", into="s")
    flow = *asks, branch(binary(ref("n"), "==", 0)), branch(ref("yes")), out(ref("s"), "text")
    script = run(agent(*flow), answers=[0, False, ""])
    return script.finishes("", events="branchTaken then, branchTaken else")
