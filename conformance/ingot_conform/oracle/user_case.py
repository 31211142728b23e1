"""A user's IR document and cassette as a case, for `add` and for the pytest plugin."""

from collections.abc import Iterable

from msgspec.structs import replace

from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Run, Terms, with_runs
from ingot_ref.document.ir import AgentIr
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
    return Run(
        terms=terms,
        artifact=files.read_text(artifact),
        cassette=files.read_text(cassette),
        inputs=jsonio.as_given(inputs),
        agents={f"{n}.ir.json": jsonio.document(callee) for n, callee in enumerate(callees, 1)},
    )


def with_gates_approved(case: Case) -> Case:
    """`case` with an approval for each gate that it reaches. With no gate, it stays plain 0.1."""

    def approving(gates: int) -> Case:
        terms = replace(case.manifest, approvals=(True,) * gates or None)
        return with_runs(case, [replace(case.runs[0], terms=terms)])

    events = next(reference.play(approving(_MOST_GATES))).run.golden.events
    return approving(sum(line.startswith(b'{"event":"approvalDecided"') for line in events))
