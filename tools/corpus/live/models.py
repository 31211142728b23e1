"""What a runtime sends to a model, and what it makes of the reply."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, fault, says
from corpus.live.writing import KEY, check, either, live
from corpus.parts import ANSWER
from ingot_conform.suite.builder import agent, ask

ASKING = agent(ask("Why is the sea salt?", into="answer"), ANSWER)
FALLING_BACK = agent(ask("Why is the sea salt?", into="answer", fallback="Unknown."), ANSWER)


@case("model.request", "cassettes.same-as-live")
def prompt_system_and_context_are_sent() -> Runs:
    """A request holds the call's prompt, its system text and its context."""
    arguments = {"system": "Answer as a pilot.", "context": {"harbour": "Falmouth", "depth": 34}}
    document = agent(ask("When is high water?", args=arguments, into="answer"), ANSWER)
    return live(document, answers=["At noon."]).finishes("At noon.")


@case("model.schema")
def list_is_asked_for_under_value() -> Runs:
    """The schema of a list sits under a required `value`, and the answer is unwrapped."""
    document = agent(ask("Which depths?", "int[]", into="answer"), ANSWER)
    return live(document, answers=[[3, 5]]).finishes([3, 5])


@case("model.ceiling")
def cap_is_what_is_left_of_the_budget() -> Runs:
    """Each request's cap on output tokens is at most what is left of the token budget."""
    document = agent(ask("First?"), ask("Second?", into="answer"), ANSWER, budget={"tokens": 100})
    answers = [says("One.").demanding(ceiling=100), says("Two.").demanding(ceiling=85)]
    return live(document, answers=answers).finishes("Two.", usage=(20, 10))


@case("model.partial", "model.stream-retry")
def stream_cut_inside_a_chunk_is_a_failed_attempt() -> Runs:
    """A reply that is cut in the middle of a chunk binds nothing, and the fallback is taken."""
    cut = fault(text="Because of rocks", breaks="inside-chunk")
    checks = [check("stream-not-retried", "model.stream-retry")]
    script = live(FALLING_BACK, answers=[cut], checks=checks)
    return script.finishes("Unknown.", never="modelCall", usage=(0, 0))


@case("model.secrets")
def key_in_an_error_reaches_no_event() -> Runs:
    """A server that repeats the key in its refusal does not get it into the event stream."""
    return live(ASKING, answers=[fatal(status=401, error=f"Bad key: {KEY}")]).fails_at("n0")


@case("fallback.provider-faults")
def refused_key_is_absorbed_or_ends_the_run() -> Runs:
    """A 401 is a rejected request, which is absorbed, or an unusable key, which is not."""
    return either(
        live(FALLING_BACK, answers=[fatal(status=401)]).fails_at("n0"),
        live(FALLING_BACK, answers=[fault(status=401)]).finishes("Unknown."),
    )
