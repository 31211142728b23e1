"""The reference runtime as a backend: one request in, events on stderr, files out."""

import os
import sys
from typing import IO, Any

from ingot_ref.document.ir import load_ir
from ingot_ref.errors import IngotError
from ingot_ref.formats.artifacts import write_artifacts
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.formats.contract import EXTENSIONS, ExtendedRequest, HandBack, Request
from ingot_ref.formats.resumption import load_resumption
from ingot_ref.hosts.replay import Replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.hosts.sinks import BufferedSink
from ingot_ref.interpreter import RunOptions, RunReport
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.io import files, jsonio
from ingot_ref.io.text import printable

FINISHED, FAILED = 0, 2
_ANY_REQUEST: Any = Request | ExtendedRequest


def serve(path: str, stderr: IO[bytes]) -> int:
    """Answer the request at `path`, and return the exit code."""
    sink = BufferedSink(stderr)
    try:
        request: Request = files.read_json(path, _ANY_REQUEST)
        if isinstance(request, ExtendedRequest):
            stderr.write(jsonio.compact({"features": EXTENSIONS}) + b"\n")
            report = _run_extended(request, sink)
        else:
            replay = Replay(load_cassette(request.cassette))
            options = RunOptions(inputs=request.inputs)
            report = replay.run(load_ir(request.artifact), sink=sink, options=options)
        if report.resumption is None:
            write_artifacts(report.outputs, request.out_dir)
    except IngotError as error:
        sink.flush()
        stderr.write(f"error: {printable(str(error))}\n".encode())
        return FAILED
    sink.flush()
    for model, why in report.unpriced.items():  # Runtime 0.2 §3.3
        note = f"the cost budget was not enforced, because of `{model}`: {why}"
        stderr.write(f"note: {printable(note)}\n".encode())
    return FINISHED


def _run_extended(request: ExtendedRequest, sink: EventSink) -> RunReport:
    resume = None if request.resume is None else load_resumption(request.resume)
    report = Replay(load_cassette(request.cassette), resume).run(
        load_ir(request.artifact),
        agents={ir.agent: ir for ir in map(load_ir, request.agents)},
        sink=sink,
        options=RunOptions(
            inputs=request.inputs,
            approvals=ScriptedApprovals(request.approvals),
            max_steps=request.max_steps,
            memory=request.memory,
            stop_at=request.stop_at,
            prices=request.prices,
        ),
    )
    if report.resumption and request.snapshot is not None:
        report.resumption.save(request.snapshot)
    hand_back = HandBack(report.memory, sorted(report.unpriced))
    files.write_atomically(request.hand_back, jsonio.document(hand_back))
    return report


def main(argument: str) -> int:
    """Answer one request or, given `--worker`, one for each line of standard input."""
    stderr = sys.stderr.buffer
    if argument != "--worker":
        return serve(argument, stderr)
    for line in sys.stdin.buffer:
        code = serve(os.fsdecode(line.rstrip(b"\r\n")), stderr)
        stderr.write(jsonio.compact({"done": code}) + b"\n")
        stderr.flush()
    return FINISHED
