"""What a runtime sends to a model, and what it makes of the reply."""

from corpus.drafts import Runs
from corpus.live.lines import Line
from corpus.live.writing import live
from corpus.parts import ANSWER
from ingot_conform.suite.builder import agent, ask, delegate, record
from ingot_conform.suite.builder.flows import Object
from ingot_ref.io.jsonio import Json

QUESTION = "Why is the sea salt?"
ASKING = agent(ask(QUESTION, into="answer"), ANSWER)
FALLING_BACK = agent(ask(QUESTION, into="answer", fallback="Unknown."), ANSWER)

PILOT = "conformance.Pilot"
CALLEE = agent(ask("Which channel?", into="answer"), ANSWER, name=PILOT)
DELEGATING = agent(delegate(PILOT, into="answer", fallback="Unknown."), ANSWER)

TYPES = {
    "Berth": record(name="string", depth="float", length="int", tidal="bool"),
    "Harbour": record(town="string", berths="Berth[]"),
    "Reading": record(value="int"),
}
BERTH = {"depth": 4.5, "length": 80, "name": "North", "tidal": True}


def typed(type_: str, fallback: Json = None) -> Object:
    """Asks for a `type_`, and emits what it gets."""
    question = ask("What did the survey find?", type_, into="answer", fallback=fallback)
    return agent(question, ANSWER, types=TYPES)


def absorbed(line: Line, **options: Json) -> Runs:
    """The one call fails as `line` says: that is one step, no tokens, and the fallback."""
    script = live(FALLING_BACK, answers=[line], **options)
    return script.finishes("Unknown.", never="modelCall", steps=1, usage=(0, 0))
