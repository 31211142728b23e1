"""Which failures of a service a fallback absorbs. Whether one is retried first is left open."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, fault, says
from corpus.live.models import ASKING, CALLEE, DELEGATING, FALLING_BACK, absorbed, typed
from corpus.live.writing import either, live
from corpus.parts import ANSWER, DONE
from ingot_conform.suite.builder import agent, ask

_NO_SUCH_MODEL = fatal(status=404, error="The model `model-1` does not exist or was not found.")
_NO_KEY = fatal(status=401, error="No API key was given.")
_AT_START = ("refusal",)


@case("fallback.provider-faults")
def rejected_request_is_absorbed() -> Runs:
    """A 400 is a failure of the attempt."""
    return absorbed(fault(status=400))


@case("fallback.provider-faults")
def rate_limit_is_absorbed() -> Runs:
    """A 429 that lasts is a failure of the attempt, and one step however often it is retried."""
    return absorbed(fault(status=429))


@case("fallback.provider-faults")
def outage_is_absorbed() -> Runs:
    """A 503 that lasts is a failure of the attempt."""
    return absorbed(fault(status=503))


@case("fallback.provider-faults")
def other_rejections_and_outages_are_absorbed() -> Runs:
    """What is absorbed is no short list of statuses."""
    statuses = 408, 409, 413, 422, 500
    flow = (ask(f"Question {status}?", fallback="Unknown.") for status in statuses)
    answers = [fault(status=status) for status in statuses]
    return live(agent(*flow, DONE), answers=answers).finishes("done", never="modelCall")


@case("fallback.provider-faults")
def page_of_a_gateway_is_absorbed() -> Runs:
    """A 502 is an outage, although its body is HTML and no error of the dialect."""
    return absorbed(fault(status=502))


@case("fallback.provider-faults")
def timeout_of_a_gateway_is_absorbed() -> Runs:
    """A 504 that lasts is a failure of the attempt."""
    return absorbed(fault(status=504))


@case("fallback.provider-faults")
def overloaded_service_is_absorbed() -> Runs:
    """Anthropic's 529, which is no status of HTTP's own, is an outage too."""
    return absorbed(fault(status=529))


@case("fallback.provider-faults")
def filtered_answer_is_absorbed() -> Runs:
    """A service whose filter stops the answer has declined."""
    return absorbed(fault(text="Because", finish="filter"))


@case("fallback.provider-faults")
def filtered_prompt_is_absorbed() -> Runs:
    """A reply with no text at all, which from Gemini has no candidate, is no empty answer."""
    return absorbed(fault(finish="filter"))


@case("fallback.provider-faults")
def dropped_connection_is_absorbed() -> Runs:
    """A service that hangs up with no reply could not be reached."""
    return absorbed(fault(breaks="before-reply"))


@case("fallback.provider-faults")
def refusal_is_absorbed() -> Runs:
    """A model that declines has not given an empty answer."""
    return absorbed(fault(finish="refusal"))


@case("fallback.provider-faults")
def stream_that_closes_early_is_absorbed() -> Runs:
    """A reply with no finish reason is an answer that was cut off."""
    return absorbed(fault(text="Because", breaks="before-finish"))


@case("fallback.provider-faults")
def error_within_a_stream_is_absorbed() -> Runs:
    """A stream that ends on an error is a failure of the attempt, though its status was 200."""
    return absorbed(fault(text="Because", error="Overloaded"))


@case("fallback.provider-faults", "fallback.accounting")
def cut_answer_is_absorbed_and_adds_no_tokens() -> Runs:
    """An answer that reaches the cap is absorbed, and the usage that came with it is not added."""
    return absorbed(fault(text="Because", finish="length"))


@case("fallback.provider-faults", "fallback.accounting")
def answer_that_is_not_json_is_absorbed() -> Runs:
    """Text that does not parse is an answer that does not match its type."""
    script = live(typed("int", fallback=-1), answers=[fault(text="About seven.")])
    return script.finishes(-1, usage=(0, 0))


@case("fallback.provider-faults")
def failure_without_a_fallback_ends_the_run() -> Runs:
    """The body of a 500 is not taken for the answer, and the run ends on `runFailed`."""
    return live(ASKING, answers=[fault(status=500)]).fails_at("n0", never="modelCall")


@case("fallback.provider-faults")
def model_is_asked_again_after_an_absorbed_failure() -> Runs:
    """A failure belongs to its own call: the next one is sent, and answered."""
    document = agent(ask("First?", fallback="Unknown."), ask("Second?", into="answer"), ANSWER)
    return live(document, answers=[fault(status=503), "Two."]).finishes("Two.", steps=2)


@case("fallback.accounting")
def retry_leaves_no_trace() -> Runs:
    """A runtime may give up on a 429. If it asks again, that is still one step and one event."""
    return either(
        live(ASKING, answers=[fault(status=429).then(text="Rocks.")]).fails_at("n0"),
        live(ASKING, answers=["Rocks."]).finishes("Rocks.", steps=1),
    )


@case("model.request")
def retry_is_the_same_request() -> Runs:
    """A request that is sent again after a 503 still has its texts, its schema and its cap."""
    arguments = {"system": "Answer as a pilot.", "context": "Falmouth"}
    question = ask("How deep?", "int", arguments, into="answer", fallback=0)
    document = agent(question, ANSWER, budget={"tokens": 100})
    line = fault(status=503).demanding(ceiling=100)
    return live(document, answers=[line]).finishes(0)


@case("fallback.recursive")
def outage_within_a_sub_agent_is_absorbed_by_its_caller() -> Runs:
    """A service's failure is still absorbable after it has ended a sub-agent."""
    return live(DELEGATING, agents=[CALLEE], answers=[fault(status=503)]).finishes("Unknown.")


@case("fallback.provider-faults")
def missing_key_is_not_absorbed() -> Runs:
    """With the key's variable unset the run fails, at start-up or at the call."""
    return live(FALLING_BACK, answers=[_NO_KEY], has_key=False, accepts=_AT_START).fails_at("n0")


@case("fallback.recursive", "fallback.provider-faults")
def missing_key_within_a_sub_agent_is_not_absorbed() -> Runs:
    """A caller's fallback does not hide that its sub-agent had no key."""
    script = live(DELEGATING, agents=[CALLEE], answers=[_NO_KEY], has_key=False, accepts=_AT_START)
    return script.fails_at("n0")


@case("fallback.provider-faults")
def having_no_model_is_not_absorbed() -> Runs:
    """If the artifact names no model, a runtime uses its default or fails: it never falls back."""
    answer = says("Rocks.").demanding(least=0)
    return either(
        live(FALLING_BACK, answers=[answer], pin=False).finishes("Rocks."),
        live(FALLING_BACK, answers=[fatal()], pin=False, accepts=_AT_START).fails_at("n0"),
    )


@case("fallback.not-refused-setup")
def unknown_model_is_not_absorbed() -> Runs:
    """A 404 which says that the model does not exist is an unusable model."""
    return live(FALLING_BACK, answers=[_NO_SUCH_MODEL]).fails_at("n0")


@case("fallback.provider-faults")
def refused_key_is_absorbed_or_ends_the_run() -> Runs:
    """A 401 is a rejected request, which is absorbed, or an unusable key, which is not."""
    return either(
        live(FALLING_BACK, answers=[fatal(status=401)]).fails_at("n0"),
        live(FALLING_BACK, answers=[fault(status=401)]).finishes("Unknown."),
    )


@case("fallback.not-refused-setup")
def refused_key_is_not_absorbed() -> Runs:
    """After a 401 every call would fall back, and the run would look as if it had worked."""
    line = fatal(status=401, error="The API key is invalid.")
    return live(FALLING_BACK, answers=[line]).fails_at("n0")
