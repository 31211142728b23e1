"""The key goes to the model's service, and into nothing that a run leaves behind."""

from corpus.drafts import Runs, case
from corpus.live.lines import fatal, fault
from corpus.live.models import ASKING, CALLEE, PILOT, absorbed, typed
from corpus.live.writing import KEY, check, live
from corpus.parts import DONE
from ingot_conform.suite.builder import agent, ask, checkpoint, delegate

_ECHO = f"The request with {KEY} failed, as {KEY} is over its limit."


@case("model.secrets")
def key_comes_from_the_environment() -> Runs:
    """Each request carries the key from the variable that the manifest names, and not as text."""
    checks = [check("key-sent", "model.secrets")]
    document = agent(ask("First?"), ask("Second?", "int"), DONE)
    return live(document, answers=["One.", 2], checks=checks).finishes("done")


@case("model.secrets")
def key_is_not_recorded() -> Runs:
    """The cassette of a good run holds no key."""
    return live(ASKING, answers=["Rocks."], records=True).finishes("Rocks.")


@case("model.secrets")
def key_is_not_in_a_snapshot() -> Runs:
    """What a stopped run leaves holds no key."""
    document = agent(ask("First?"), checkpoint("halfway"), DONE)
    return live(document, answers=["One."], stop_at="halfway").stops("n1")


@case("model.secrets")
def key_in_an_error_reaches_no_event() -> Runs:
    """A server that repeats the key in its refusal does not get it into the event stream."""
    return live(ASKING, answers=[fatal(status=401, error=f"Bad key: {KEY}")]).fails_at("n0")


@case("model.secrets")
def key_in_a_rejection_reaches_no_event() -> Runs:
    """The key is taken out of an error that is not about it, and each time that it occurs."""
    return live(ASKING, answers=[fault(status=400, error=_ECHO)]).fails_at("n0")


@case("model.secrets")
def key_in_the_last_of_several_errors_reaches_no_event() -> Runs:
    """The key is taken out of an error that may be retried first."""
    return live(ASKING, answers=[fault(status=503, error=_ECHO)]).fails_at("n0")


@case("model.secrets")
def key_in_any_other_kind_of_error_reaches_no_event() -> Runs:
    """A 403, a 404 and a 500 may each be worded by code of its own."""
    lines = (fault(status=status, error=_ECHO) for status in (403, 404, 500))
    return [run for line in lines for run in live(ASKING, answers=[line]).fails_at("n0")]


@case("model.secrets")
def key_in_a_rate_limit_reaches_no_event() -> Runs:
    """The key is taken out of a 429, which is often an error of its own kind."""
    return live(ASKING, answers=[fault(status=429, error=_ECHO)]).fails_at("n0")


@case("model.secrets")
def key_in_an_error_within_a_stream_reaches_no_event() -> Runs:
    """The key is taken out of an error that comes after the status 200."""
    return live(ASKING, answers=[fault(text="Because", error=_ECHO)]).fails_at("n0")


@case("model.secrets")
def key_in_the_url_reaches_no_event() -> Runs:
    """Gemini takes the key in the query, and the error of a lost connection often quotes that."""
    return live(ASKING, answers=[fault(breaks="before-reply")], dialect="google").fails_at("n0")


@case("model.secrets")
def key_in_a_rejected_answer_reaches_no_event() -> Runs:
    """A failure that quotes an answer which is not JSON does not quote the key in it."""
    return live(typed("int"), answers=[fault(text=f"{KEY} is not allowed here.")]).fails_at("n0")


@case("model.secrets")
def key_in_an_absorbed_error_reaches_no_event() -> Runs:
    """`fallbackTaken` does not carry the server's words."""
    return absorbed(fault(status=400, error=_ECHO))


@case("model.secrets")
def key_in_an_error_is_not_recorded() -> Runs:
    """Whatever is recorded of a run that fails, the key is not in it."""
    answers = ["One.", fault(status=400, error=_ECHO)]
    document = agent(ask("First?"), ask("Second?"), DONE)
    return live(document, answers=answers, records=True).fails_at("n1")


@case("model.secrets")
def key_in_a_sub_agents_error_reaches_no_event() -> Runs:
    """Neither a sub-agent's `runFailed` nor its caller's holds the key."""
    answers = [fault(status=400, error=_ECHO)]
    return live(agent(delegate(PILOT), DONE), agents=[CALLEE], answers=answers).fails_at("n0")
