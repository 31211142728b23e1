"""What no compiler puts into a fan-out. A runtime may refuse it, but must not drop its effect."""

from corpus.drafts import Runs, case
from corpus.live.fan_out import DESCRIBE, TWO, notes_on
from corpus.live.writing import LiveScript, live
from corpus.parts import DONE, out
from ingot_conform.suite.builder import (
    agent,
    checkpoint,
    emit,
    items,
    parallel,
    read,
    ref,
    write,
)
from ingot_conform.suite.builder.flows import Object


def _fan_out(effect: Object) -> Object:
    return parallel(items(*TWO), "port", effect, DESCRIBE, into="notes")


def _overlapped(document: Object) -> LiveScript:
    return live(document, answers=notes_on(TWO), max_concurrency=2, accepts=("ill-formed",))


@case("flow.map-keeps-effects")
def write_in_a_body_is_not_discarded() -> Runs:
    """What the body of a fan-out writes to working memory is there after it."""
    flow = write("sailed", False), _fan_out(write("sailed", True)), read("sailed", into="sailed")
    document = agent(*flow, out(ref("sailed")), state={"sailed": "bool"})
    return _overlapped(document).finishes(True)


@case("flow.map-keeps-effects")
def emission_in_a_body_is_not_discarded() -> Runs:
    """An output that only the body of a fan-out emits is written."""
    document = agent(_fan_out(emit("log", "Sailed.", "text")), DONE)
    return _overlapped(document).writes({"log": "Sailed.", "out": "done"})


@case("flow.map-keeps-effects")
def checkpoint_in_a_body_is_not_discarded() -> Runs:
    """Each element of a fan-out has the event of a checkpoint in its body."""
    return _overlapped(agent(_fan_out(checkpoint("ashore")), DONE)).finishes("done")
