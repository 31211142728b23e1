"""The reference runtime as a backend: one request in, events on stderr, files out."""

import os
import sys
from typing import IO, Any

from msgspec.structs import replace

from ingot_ref.document.ir import AgentIr, load_ir
from ingot_ref.errors import FormatError, IngotError
from ingot_ref.events import Event
from ingot_ref.formats.artifacts import write_artifacts
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.formats.contract import EXTENSIONS, LIVE_FEATURES, ExtendedRequest, HandBack, Request
from ingot_ref.formats.resumption import load_resumption
from ingot_ref.hosts.replay import replay
from ingot_ref.hosts.scripted import ScriptedApprovals
from ingot_ref.hosts.sinks import BufferedSink
from ingot_ref.interpreter import RunOptions, RunReport
from ingot_ref.io import files, jsonio
from ingot_ref.io.text import printable

FINISHED, FAILED = 0, 2
_ANY_REQUEST: Any = Request | ExtendedRequest


def serve(path: str, stderr: IO[bytes]) -> int:
    """Answer the request at `path`, and return the exit code."""
    sink = BufferedSink(stderr)
    try:
        request: Request | ExtendedRequest = files.read_json(path, _ANY_REQUEST)
        if isinstance(request, ExtendedRequest):
            stderr.write(jsonio.compact({"features": EXTENSIONS + LIVE_FEATURES}) + b"\n")
            report = _run_extended(request, sink, stderr)
        else:
            cassette, ir = load_cassette(request.cassette), load_ir(request.artifact)
            options = RunOptions(inputs=request.inputs)  # [cassettes.request-inputs]
            report = replay(ir, cassette, options, sink=sink).report_or_raise()
        if report.resumption is None:
            write_artifacts(report.outputs, request.out_dir)
    except IngotError as error:
        sink.flush()
        stderr.write(f"error: {printable(str(error))}\n".encode())
        return FAILED
    sink.flush()
    for model, why in report.unpriced.items():  # Runtime 0.2 §3.3
        # [cost.unpriced-why]
        note = f"the cost budget was not enforced, because of `{model}`: {why}"
        stderr.write(f"note: {printable(note)}\n".encode())
    return FINISHED


def _run_extended(request: ExtendedRequest, sink: BufferedSink, stderr: IO[bytes]) -> RunReport:
    resume = None if request.resume is None else load_resumption(request.resume)
    cassette = None if request.cassette is None else load_cassette(request.cassette)
    ir = load_ir(request.artifact)
    agents = {callee.agent: callee for callee in map(load_ir, request.agents)}
    options = RunOptions(
        inputs=request.inputs,
        approvals=ScriptedApprovals(request.approvals),
        max_steps=request.max_steps,
        memory=request.memory,
        stop_at=request.stop_at,
        resume=resume,
        prices=request.prices,
    )
    if cassette:
        report = replay(ir, cassette, options, agents=agents, sink=sink).report_or_raise()
    else:
        report = _run_live(request, ir, agents, options, stderr)
    if report.resumption and request.snapshot is not None:
        report.resumption.save(request.snapshot)
    hand_back = HandBack(report.memory, sorted(report.unpriced))  # [memory.failed-run]
    files.write_atomically(request.hand_back, jsonio.document(hand_back))
    return report


def _run_live(
    request: ExtendedRequest,
    ir: AgentIr,
    agents: dict[str, AgentIr],
    options: RunOptions,
    stderr: IO[bytes],
) -> RunReport:
    from pathlib import Path  # A replay starts once for each case, and needs none of these.

    from ingot_ref.hosts.remote_person import RemotePerson
    from ingot_ref.project.live_run import LiveRun

    def say(line: str) -> None:
        stderr.write(f"{printable(line)}\n".encode())

    if request.people is not None:
        person = RemotePerson(request.people)
        options = replace(options, approvals=person, consultant=person)
    manifest, record = (Path(path) if path else None for path in (request.manifest, request.record))
    live = LiveRun(ir, agents, manifest=manifest, record=record, say=say)
    report = live.run(options, _PromptSink(stderr))
    if live.cassette_file and live.cassette_file.is_lost:
        raise FormatError(f"{record}: the cassette could not be written")
    return report


class _PromptSink(BufferedSink):
    """Flushes each event at once, since a live run's caller may be waiting for it."""

    def emit(self, event: Event) -> None:
        super().emit(event)
        self.flush()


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
