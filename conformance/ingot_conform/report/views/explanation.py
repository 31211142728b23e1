"""One case, laid out for someone whose runtime fails it."""

import os
from collections.abc import Iterable, Iterator

import msgspec
from click import style

from ingot_conform.live.cases import scripts_of
from ingot_conform.live.explanation import script_lines
from ingot_conform.oracle import choices, reference
from ingot_conform.report.views.flow import outline
from ingot_conform.suite.case import Case, Run, Terms
from ingot_ref.errors import listing
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable

_DIGESTS = {
    CompletionRequest: "requestDigest",
    ToolInvocation: "invocationDigest",
    Question: "questionDigest",
}
_SETTINGS = ("contract", "approvals", "prices", "max_steps", "stop_at", "resume")


def explain(case: Case, folder: str) -> Iterator[str]:
    manifest = case.manifest
    yield style(printable(case.name), bold=True)
    yield printable(manifest.what)
    yield from _section(f"Rules ({manifest.basis})" if manifest.basis else "Rules", manifest.rules)
    yield from _section(
        "Needs the extension", [", ".join(sorted(case.needs))] if case.needs else []
    )
    for number, (run, played) in enumerate(zip(case.runs, reference.play(case), strict=True), 1):
        if manifest.then:
            yield style(f"\nRun {number} of {len(case.runs)}", bold=True, underline=True)
        if number == 1 or run.artifact != case.runs[0].artifact:
            for document in (run.artifact, *run.agents.values()):
                yield from _section("Flow", outline(document))
        yield from _section("Inputs", _inputs(run))
        if run.script:
            yield from _section("Script", script_lines(scripts_of(case)[number - 1]))
        yield from _section("Expected", _expected(run))
        yield from _section("Expected events", [line.decode() for line in run.golden.events])
        yield from _section("Also accepted", [choices.MEANINGS[c] for c in run.terms.accepts])
        hashed = [line for request in played.requests for line in _hashed(request)]
        yield from _section("Hashed: SHA-256 of the parts, as UTF-8, joined by one NUL", hashed)
    yield from _section("Files", [os.path.normpath(folder)])


def _section(title: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {printable(line)}" for line in lines]
    return ["", style(title, bold=True), *body] if body else []


def _inputs(run: Run) -> Iterator[str]:
    for name, value in jsonio.parse(run.inputs).items():
        yield f"{name} = {jsonio.compact(value).decode()}"
    if run.memory is not None:
        yield f"(memory) {jsonio.compact(jsonio.parse(run.memory)).decode()}"
    for field in msgspec.structs.fields(Terms):
        value = getattr(run.terms, field.name)
        if field.name in _SETTINGS and value is not field.default:
            yield f"({field.encode_name}) {jsonio.compact(msgspec.to_builtins(value)).decode()}"


def _expected(run: Run) -> Iterator[str]:
    names = " or ".join(f"`{name}`" for name in run.terms.names)
    yield f"the run has {run.terms.outcome}" + (f", and the failure names {names}" if names else "")
    for name, content in run.golden.outputs.items():
        yield f"{name}, {_exactly(content)}"
    if run.golden.memory is not None:
        yield f"memory handed back: {jsonio.compact(run.golden.memory).decode()}"
    if run.terms.unpriced:
        yield f"handed back as unpriced: {listing(run.terms.unpriced)}"


def _hashed(request: Request) -> Iterator[str]:
    yield f"{request.node}: {_DIGESTS[type(request)]} {request.digest()}"
    for number, (label, data) in enumerate(request.parts(), 1):
        yield f"  {number:2}. {label + ',':15} {_exactly(data)}"


def _exactly(data: bytes) -> str:
    # A backslash is doubled, so that an escape that we add is never mistaken for the text.
    return f"{len(data):3} bytes: " + data.decode(errors="replace").replace("\\", "\\\\")
