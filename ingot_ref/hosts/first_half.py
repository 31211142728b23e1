"""The part of a recording that comes before a snapshot."""

import sys
from collections import Counter
from collections.abc import Mapping

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.formats.cassette import Cassette
from ingot_ref.formats.resumption import Resumption
from ingot_ref.hosts.replay import replay
from ingot_ref.interpreter import RunOptions
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


def replay_first_half(
    ir: AgentIr,
    agents: Mapping[str, AgentIr],
    cassette: Cassette,
    resume: Resumption,
    stored: Mapping[str, Json] | None = None,
) -> tuple[Resumption, dict[str, Json]] | None:
    """Return `resume` with its rows counted anew, and the memory that the first half leaves.

    Ingot's own count leaves out the calls of sub-agents. It is `None` if the cassette, played from
    the `stored` or the initial memory, does not lead to this snapshot.
    """
    played = _play(ir, agents, cassette, resume, stored)
    if played is None:
        return None
    ours, memory = played
    shared = ours.bindings.keys() & resume.bindings.keys()
    if not all(jsonio.equal(ours.bindings[name], resume.bindings[name]) for name in shared):
        return None
    return _counted_as(ours, resume), memory


def resumed_onto(
    ir: AgentIr, agents: Mapping[str, AgentIr], cassette: Cassette, resume: Resumption
) -> Resumption | None:
    """`resume` with its rows counted anew, if `cassette` is its first half and no more."""
    if cassette.agent != resume.agent or not jsonio.equal(cassette.inputs, resume.inputs):
        return None
    if played := replay_first_half(ir, agents, cassette, resume):
        resume = played[0]
    elif not ir.persistent or not _holds_its_answers(ir, cassette, resume):
        return None  # With memory, it may have begun with values that no file holds any more.
    elif unchecked := _play(ir, agents, cassette, resume, checks_requests=False):
        ours, _ = unchecked
        if (ours.steps, ours.usage, ours.counts) == (resume.steps, resume.usage, cassette.counts):
            resume = _counted_as(ours, resume)
    return resume if cassette.counts == resume.counts else None


def _play(
    ir: AgentIr,
    agents: Mapping[str, AgentIr],
    cassette: Cassette,
    resume: Resumption,
    stored: Mapping[str, Json] | None = None,
    checks_requests: bool = True,
) -> tuple[Resumption, dict[str, Json]] | None:
    """Return the snapshot and the memory of a replay up to `resume`."""
    options = RunOptions(
        inputs=resume.inputs, max_steps=sys.maxsize, stop_at=resume.label, memory=stored or {}
    )
    # The first half passed every gate, or it would not have reached its checkpoint.
    report = replay(
        ir, cassette, options, agents=agents, approves_gates=True, checks_requests=checks_requests
    ).report
    return (report.resumption, report.memory) if report and report.resumption else None


def _counted_as(ours: Resumption, resume: Resumption) -> Resumption:
    return msgspec.structs.replace(
        resume,
        model_calls=ours.model_calls,
        tool_calls=ours.tool_calls,
        consultations=ours.consultations,
        delegated_consultations=ours.delegated_consultations,
    )


def _holds_its_answers(ir: AgentIr, cassette: Cassette, resume: Resumption) -> bool:
    """Whether each value in the snapshot that can only be a model's answer is in a row."""
    binders = Counter([*ir.inputs, *(name for n in ir.nodes for name in (n.binding, n.binder))])
    answers = {(row.node, jsonio.compact(row.value)) for row in cassette.interactions}
    return all(
        (node.id, jsonio.compact(resume.bindings[node.binding])) in answers
        for node in ir.nodes
        if node.kind == "llm.call" and node.fallback is None
        if node.binding in resume.bindings and binders[node.binding] == 1
    )
