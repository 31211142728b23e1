"""What a backend is given for each run of a case: the documents, and a request that names them."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import msgspec

from ingot_conform.backend.stderr import StderrReader
from ingot_conform.errors import CannotJudge
from ingot_conform.suite import layout
from ingot_conform.suite.case import Run, stored_memory
from ingot_ref.formats import contract
from ingot_ref.io import jsonio
from ingot_ref.io.text import escaped_path

REQUEST, OUT, HAND_BACK = "request.json", "out", "hand-back.json"


def request_files(runs: Sequence[Run], number: int, root: str, extended: bool) -> dict[str, bytes]:
    """Return the files that run `number` is given, by name. `root` is the case's folder."""
    check_nameable(root)
    run, folder = runs[number], run_folder(root, number)
    terms = run.terms
    agents = {f"callee-{index}.ir.json": data for index, data in enumerate(run.agents.values())}
    request = {
        "conformance": terms.contract or contract.PLAIN,
        "artifact": os.path.join(folder, layout.ARTIFACT),
        "cassette": os.path.join(folder, "cassette.json"),
        "inputs": jsonio.Verbatim(run.inputs.strip()),
        "outDir": os.path.join(folder, OUT),
    }
    if extended:
        stops = [n for n in range(number) if runs[n].terms.outcome == "stopped"]
        memory = stored_memory(runs[: number + 1])
        extension = {
            "conformance": contract.EXTENDED,
            "handBack": os.path.join(folder, HAND_BACK),
            "agents": [os.path.join(folder, name) for name in agents] or None,
            "approvals": terms.approvals,
            "prices": msgspec.to_builtins(terms.prices),
            "maxSteps": terms.max_steps,
            "memory": memory and jsonio.Verbatim(memory.strip()),
            "stopAt": terms.stop_at,
            "snapshot": None if terms.stop_at is None else snapshot_path(root, number),
            "resume": snapshot_path(root, stops[-1]) if terms.resume else None,
        }
        request |= {key: value for key, value in extension.items() if value is not None}
    documents = {layout.ARTIFACT: run.artifact, "cassette.json": run.cassette, **agents}
    return {**documents, REQUEST: jsonio.as_given(request)}


class Staging:
    """The steps of setting up a run, as a replay needs them. `LiveStaging` extends each."""

    def files(
        self, runs: Sequence[Run], number: int, root: str, extended: bool
    ) -> dict[str, bytes]:
        return request_files(runs, number, root, extended)

    def around(self, number: int, root: str, reader: StderrReader) -> AbstractContextManager[None]:
        """Return a context manager that is entered for as long as the backend runs."""
        return nullcontext()

    def outputs(self, run: Run, number: int) -> dict[str, bytes]:
        """Return the artifacts that a correct run may write. The content of others is not read."""
        return run.golden.outputs

    def kept_files(self, number: int) -> dict[str, bytes]:
        """Return any further files that `--keep` should save."""
        return {}

    def command(self, argv: list[str]) -> list[str]:
        """Return what `rerun.sh` runs."""
        return argv


def check_nameable(folder: str) -> None:
    """Raise `CannotJudge` if the path `folder` cannot be written in a JSON request."""
    if escaped_path(folder) != folder:
        raise CannotJudge(
            f"{escaped_path(folder)}: this path is not UTF-8, so a JSON request cannot name it; "
            "choose another folder"
        )


def run_folder(root: str, number: int) -> str:
    return os.path.normpath(os.path.join(root, layout.run_prefix(number))) if number else root


def snapshot_path(root: str, number: int) -> str:
    return os.path.join(run_folder(root, number), "snapshot")
