"""A user's IR document and cassette as a case, for `add` and for the pytest plugin."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ingot_conform.errors import CannotJudge
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Run, Terms, with_runs
from ingot_ref.document.ir import AgentIr, parse_ir
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.formats.prices import Price
from ingot_ref.hosts.manifest import find_manifest, load_model_config
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

_MOST_GATES = 100_000


def recorded_run(
    terms: Terms,
    artifact: files.PathLike,
    cassette: files.PathLike,
    inputs: Json,
    callees: Iterable[AgentIr],
) -> Run:
    """Return the run of a case for a user's IR file and cassette.

    Unless `terms` has prices, they come from the manifest that `ingot-ref run` would use.
    """
    document = files.read_text(artifact)
    ir, recorded = parse_ir(document, artifact), load_cassette(cassette).agent
    if recorded != ir.agent:
        raise CannotJudge(
            f"{cassette} was recorded from `{recorded}`, and {artifact} is `{ir.agent}`"
        )
    prices = load_model_config(find_manifest(Path(artifact))).price
    return run_of(terms, document, files.read_text(cassette), inputs, [ir, *callees], prices)


def run_of(
    terms: Terms,
    artifact: bytes,
    cassette: bytes,
    inputs: Json,
    agents: Sequence[AgentIr],
    prices: Sequence[Price],
) -> Run:
    """Return the run of a case from files already read.

    `agents` is the agent and then its callees.
    """
    # Prices take the run beyond the plain contract, so it has them only if they can matter.
    if terms.prices is None and prices and any(ir.budget.cost for ir in agents):
        terms = replace(terms, prices=tuple(prices))
    return Run(
        terms=terms,
        artifact=artifact,
        cassette=cassette,
        inputs=jsonio.as_given(inputs),
        agents=_files_of(agents[1:]),
    )


def _files_of(callees: Sequence[AgentIr]) -> dict[str, bytes]:
    """Return the callees' IR documents, under file names that differ even if case is ignored."""
    documents, names = {}, Counter[str]()
    for callee in callees:
        name = re.sub(r"[^\w-]", "_", callee.agent.rpartition(".")[2])[:100] or "_"
        names[name.casefold()] += 1
        number = f".{names[name.casefold()]}" if names[name.casefold()] > 1 else ""
        documents[f"{name}{number}.ir.json"] = jsonio.document(callee)
    return documents


def with_gates_approved(case: Case, *, denies_the_last: bool = False) -> Case:
    """Return `case` with an approval for each gate that it reaches.

    A case with no gate is left within contract 0.1. `denies_the_last` denies the last gate that the
    replay reaches, which is where a recording with a denied gate ended.
    """

    def approving(gates: int, *then: bool) -> Case:
        run = case.runs[0]
        terms = replace(run.terms, approvals=(True,) * gates + then or None)
        return with_runs(case, [replace(run, terms=terms)])

    events = next(reference.play(approving(_MOST_GATES))).run.golden.events
    gates = sum(line.startswith(b'{"event":"approvalDecided"') for line in events)
    return approving(gates - 1, False) if denies_the_last else approving(gates)
