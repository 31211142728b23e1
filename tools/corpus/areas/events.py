"""The bytes of events, which the specs name but do not lay out."""

from corpus.drafts import Runs, case, run
from corpus.parts import DONE, asking, calling, out, questions
from ingot_conform.suite.builder import (
    Answer,
    agent,
    branch,
    checkpoint,
    items,
    loop,
    parallel,
    read,
    verify,
    write,
)


def _labelled(label: str, spelt: str | None = None) -> Runs:
    line = f'{{"event":"checkpoint","node":"n0","label":"{spelt or label}"}}'
    return run(agent(checkpoint(label), DONE)).finishes("done", lines=[line])


def _model_call(usage: str) -> str:
    head = '{"event":"modelCall","node":"n0","model":"stub-1","responseType":"text","usage":'
    return head + usage + "}"


@case("events.fields", "json.compact")
def layout_of_a_model_run() -> Runs:
    """The keys of the events of the simplest run, in their order."""
    lines = [
        '{"event":"runStarted","agent":"conformance.Main","provider":"replay"}',
        '{"event":"nodeStarted","node":"n0","kind":"llm.call"}',
        _model_call('{"inputTokens":10,"outputTokens":5}'),
        '{"event":"emitted","node":"n1","output":"out"}',
        '{"event":"runFinished","steps":1,"usage":{"inputTokens":10,"outputTokens":5}}',
    ]
    return asking("text", "Hi.").finishes("Hi.", lines=lines)


@case("events.fields")
def layout_of_the_nodes_that_call_nothing() -> Runs:
    """The keys of the events of containers, state and checks, in their order."""
    body = write("n", 1), parallel(items("a"), "x", read("n")), verify("Sound", True)
    lines = [
        '{"event":"branchTaken","node":"n0","arm":"then"}',
        '{"event":"loopIteration","node":"n1","iteration":1}',
        '{"event":"stateWritten","node":"n2","field":"n"}',
        '{"event":"mapIteration","node":"n3","index":0,"total":1}',
        '{"event":"verified","node":"n5","verifier":"Sound","outcome":"passed"}',
    ]
    document = agent(branch(True, [loop(1, *body)]), DONE, state={"n": "int"})
    return run(document).finishes("done", lines=lines)


@case("events.fields")
def tool_call_has_the_ref_and_empty_effects() -> Runs:
    """`toolCall` has the tool's ref and not its name, and `[]` for no effects."""
    line = '{"event":"toolCall","node":"n0","tool":"mcp:probe.read","effects":[]}'
    return calling("int", 1).finishes(1, lines=[line])


@case("events.fields")
def agent_has_its_full_name() -> Runs:
    """`runStarted` has the document's `agent`, package and all."""
    script = run(agent(DONE, name="acme.tools.Scribe"))
    return script.finishes("done", events="runStarted acme.tools.Scribe")


@case("events.usage")
def usage_has_a_fixed_order() -> Runs:
    """`usage` is input, output, then cache reads, whatever the cassette's order."""
    usage = {"cacheReadTokens": 3, "outputTokens": 5, "inputTokens": 10}
    line = _model_call('{"inputTokens":10,"outputTokens":5,"cacheReadTokens":3}')
    return asking("text", Answer("Hi.", usage)).finishes("Hi.", lines=[line], usage=(10, 5, 3))


@case("events.usage")
def usage_drops_only_zero_cache_reads() -> Runs:
    """A `cacheReadTokens` of zero is left out, and the other two zeros are kept."""
    line = _model_call('{"inputTokens":0,"outputTokens":0}')
    return asking("text", Answer("Hi.", (0, 0, 0))).finishes("Hi.", lines=[line], usage=(0, 0))


@case("events.usage", "budgets.cache-reads")
def usage_is_summed_by_kind() -> Runs:
    """Each `modelCall` has its own usage, and `runFinished` the sum of each of the three counts."""
    answers = [Answer("a", (10, 1, 4)), Answer("b", (20, 2, 5)), Answer("c", (40, 4))]
    return run(agent(*questions(3), DONE), answers=answers).finishes("done", usage=(70, 7, 9))


@case("events.defaults")
def row_with_no_model() -> Runs:
    """A row that names no model reports `replay`, even after one that does."""
    script = run(agent(*questions(2), DONE), answers=["a", Answer("b", model=None)])
    return script.finishes("done", events="modelCall stub-1, modelCall replay")


@case("events.defaults")
def checkpoint_with_no_label() -> Runs:
    """A checkpoint with no label reports an empty one, or is refused."""
    line = '{"event":"checkpoint","node":"n0","label":""}'
    script = run(agent(checkpoint(None), DONE), accepts=("ill-formed",))
    return script.finishes("done", lines=[line])


@case("json.escapes")
def non_ascii_is_raw() -> Runs:
    """Accents and emoji in an event are raw UTF-8."""
    return _labelled("caf\xe9 e\u0301 \u6f6e \U0001f30a")


@case("json.escapes")
def quotes_and_controls_are_escaped() -> Runs:
    """An event stays on one line, whatever its strings hold."""
    return _labelled('a "b" \\ \n\r\t\b\f\x1b', r"a \"b\" \\ \n\r\t\b\f\u001b")


@case("json.escapes")
def html_characters_are_raw() -> Runs:
    """`<`, `>`, `&` and `/` in an event are not escaped."""
    return _labelled("</a> & 'b'")


@case("json.escapes")
def line_separators_are_raw() -> Runs:
    """U+2028, U+0085 and U+007F in an event are not escaped, and end no line."""
    return _labelled("a\u2028b\x85c\x7f")


@case("events.stream")
def stream_of_an_agent_that_only_emits() -> Runs:
    """The smallest run says that it started, what it emitted and that it finished."""
    return run(agent(out("a", "text"))).finishes("a", events="runStarted, emitted, runFinished")
