"""Matching a snapshot to the cassette of the run that stopped, which is called its first half."""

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
    """Replay up to the snapshot. Return `resume` with corrected row counts, and the memory there.

    The counts need correcting because Ingot leaves out the calls of sub-agents. Return `None` if
    the cassette, played from the `stored` or the initial memory, does not lead to this snapshot.
    """
    played = _play(ir, agents, cassette, resume, stored)
    if played is None:
        return None
    replayed, memory = played
    shared = replayed.bindings.keys() & resume.bindings.keys()
    if not all(jsonio.equal(replayed.bindings[name], resume.bindings[name]) for name in shared):
        return None
    return _with_counts_of(replayed, resume), memory


def resume_if_first_half(
    ir: AgentIr, agents: Mapping[str, AgentIr], cassette: Cassette, resume: Resumption
) -> Resumption | None:
    """Return `resume` with corrected row counts if `cassette` is exactly its first half, else
    `None`.
    """
    if cassette.agent != resume.agent or not jsonio.equal(cassette.inputs, resume.inputs):
        return None
    if played := replay_first_half(ir, agents, cassette, resume):
        resume = played[0]
    elif not ir.persistent or not _holds_its_answers(ir, cassette, resume):
        return None  # With memory, it may have begun with values that no file holds any more.
    elif unchecked := _play(ir, agents, cassette, resume, checks_requests=False):
        replayed, _ = unchecked
        if (replayed.steps, replayed.usage, replayed.counts) == (
            resume.steps,
            resume.usage,
            cassette.counts,
        ):
            resume = _with_counts_of(replayed, resume)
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


def _with_counts_of(replayed: Resumption, resume: Resumption) -> Resumption:
    return msgspec.structs.replace(
        resume,
        model_calls=replayed.model_calls,
        tool_calls=replayed.tool_calls,
        consultations=replayed.consultations,
        delegated_consultations=replayed.delegated_consultations,
    )


def _holds_its_answers(ir: AgentIr, cassette: Cassette, resume: Resumption) -> bool:
    """Return whether the cassette has each model answer that the snapshot holds in a binding."""
    binders = Counter([*ir.inputs, *(name for n in ir.nodes for name in (n.binding, n.binder))])
    answers = {(row.node, jsonio.compact(row.value)) for row in cassette.interactions}
    return all(
        (node.id, jsonio.compact(resume.bindings[node.binding])) in answers
        for node in ir.nodes
        if node.kind == "llm.call" and node.fallback is None
        if node.binding in resume.bindings and binders[node.binding] == 1
    )
