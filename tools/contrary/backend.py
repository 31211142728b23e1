"""The contrary runtime as a backend. With no side named, it takes them all."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from contrary import choices, live, live_tools, meaning, wire
from contrary.runtime import answer
from contrary.side import Side, taken
from ingot_conform.suite.case import Run, Terms
from ingot_ref import Price, adapter, load_resumption
from ingot_ref.formats import contract
from ingot_ref.io import jsonio

DE_FACTO = meaning.SIDES | wire.SIDES
SIDES = choices.SIDES | DE_FACTO | live.SIDES | live_tools.SIDES
"""In the order in which they must be taken."""
ON_REQUEST = {"type-checks": choices.TYPE_CHECKS}
"""Taken only if named, since these would hide the other sides from most cases."""


def command(*names: str) -> str:
    return shlex.join([sys.executable, str(Path(__file__).parent), *names])


def main(names: Sequence[str], argument: str) -> int:
    known = ON_REQUEST | SIDES
    if unknown := set(names) - known.keys():
        sys.exit(f"`{min(unknown)}` is not a side; they are {', '.join(known)}")
    sides = [side for name, side in known.items() if name in (names or SIDES)]
    stderr = sys.stderr.buffer
    with taken(sides):
        if argument != "--worker":
            return _serve(argument, sides, stderr)
        for line in sys.stdin:
            code = _serve(line.rstrip("\r\n"), sides, stderr)
            stderr.write(jsonio.compact({"done": code}) + b"\n")
            stderr.flush()
    return 0


def _serve(path: str, sides: Sequence[Side], stderr: IO[bytes]) -> int:
    request = jsonio.parse(Path(path).read_bytes())
    if "manifest" in request:  # Someone may wait for an event, so none is held back and rewritten.
        return adapter.serve(path, stderr)
    is_extended = request["conformance"] == contract.EXTENDED
    if is_extended:
        stderr.write(
            jsonio.compact({"features": contract.EXTENSIONS + contract.LIVE_FEATURES}) + b"\n"
        )
    terms = Terms(
        outcome="finished",
        contract=None if is_extended else request["conformance"],
        approvals=request.get("approvals"),
        prices=jsonio.convert(request.get("prices", []), tuple[Price, ...]),
        max_steps=request.get("maxSteps"),
        stop_at=request.get("stopAt"),
        resume="resume" in request,
    )
    run = Run(
        terms=terms,
        artifact=Path(request["artifact"]).read_bytes(),
        cassette=Path(request["cassette"]).read_bytes(),
        inputs=jsonio.as_given(request["inputs"]),
        agents={name: Path(name).read_bytes() for name in request.get("agents", ())},
        memory=jsonio.as_given(request.get("memory", {})),
    )
    done = answer(run, load_resumption(request["resume"]) if terms.resume else None, sides)
    stderr.write(done.stderr)
    for name, content in done.outputs.items():
        Path(request["outDir"], name).write_bytes(content)
    if is_extended and done.hand_back:
        Path(request["handBack"]).write_bytes(done.hand_back)
    if done.snapshot:
        done.snapshot.save(request["snapshot"])
    return 1 if done.failed else 0
