"""Cassettes and snapshots that a runtime writes, read by the reference and by itself."""

from corpus.drafts import Runs, case
from corpus.live.writing import check, live
from corpus.parts import ANSWER, CLOCK
from ingot_conform.suite.builder import agent, ask, call, checkpoint, ref

_HALVES = agent(
    ask("Which port?", into="port"),
    checkpoint("halfway"),
    ask("How deep is it?", "int", {"context": ref("port")}, into="answer"),
    ANSWER,
)


@case("cassettes.recording")
def recording_replays_here_and_on_the_reference() -> Runs:
    """A recorded answer is the unwrapped value, and both runtimes replay it to the same events."""
    document = agent(ask("How deep?", "int", into="answer"), ANSWER)
    checks = [check("recorded", "cassettes.recording", path=["interactions", 0, "value"], value=34)]
    script = live(document, answers=[34], records=True, checks=checks)
    return script.finishes(34) + script.replayed().finishes(34)


@case("cassettes.recording")
def tool_result_is_recorded() -> Runs:
    """The reference replays a tool's result from the backend's recording."""
    document = agent(call(CLOCK, into="answer"), ANSWER)
    return live(document, results=["noon"], records=True).finishes("noon")


@case("resumption.shared")
def each_runtime_resumes_the_other() -> Runs:
    """The reference resumes the backend's snapshot, and the backend resumes the reference's."""
    checks = [check("reference-resumes", "resumption.shared")]
    first = live(_HALVES, answers=["Falmouth", 34], stop_at="halfway", checks=checks)
    return first.stops("n1") + first.resumed(from_reference=True).finishes(34, steps=2)
