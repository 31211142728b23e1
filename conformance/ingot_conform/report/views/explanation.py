"""What `ingot-conform explain` prints about one case."""

import os
from collections.abc import Iterable, Iterator

import msgspec
from click import style, unstyle

from ingot_conform.compare.lines import fields_in, with_placeholder
from ingot_conform.judge.live_context import with_live_reasons
from ingot_conform.live.cases import scripts_of
from ingot_conform.live.explanation import script_lines
from ingot_conform.oracle import choices, reference
from ingot_conform.report.answers import SAME_BYTES, SPECS_KEPT, same_bytes, specs_kept
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_conform.report.views.flow import outline
from ingot_conform.report.views.standings import reason_for, standing_of
from ingot_conform.suite import citations, layout
from ingot_conform.suite.case import Case, Run, Terms
from ingot_conform.suite.clauses import cite, register
from ingot_conform.suite.versions.cases import range_of
from ingot_ref.errors import listing
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.text import printable

_DIGESTS = {
    CompletionRequest: "requestDigest",
    ToolInvocation: "invocationDigest",
    Question: "questionDigest",
}
_BOTH = "both answers: whether the specs are kept, and whether the bytes are Ingot's"
_BYTES_ONLY = "whether the bytes are Ingot's. No spec asks for it, so --compare spec leaves it out"
_COUNTS_TOWARDS: dict[str | None, str] = {
    "de-facto": _BYTES_ONLY,
    "advice": "neither answer. It is advice, and never fails a run",
}
_SETTINGS = ("contract", "approvals", "prices", "max_steps", "stop_at", "resume")


def explain(case: Case, folder: str, report: Report | None = None) -> Iterator[str]:
    manifest = case.manifest
    yield style(printable(case.name), bold=True)
    yield printable(manifest.what)
    yield from _section(f"Rules ({manifest.basis})" if manifest.basis else "Rules", _rules(case))
    yield from _section("Applies to", [str(range_of(case))])
    yield from _section("Counts towards", [_COUNTS_TOWARDS.get(manifest.basis, _BOTH)])
    if case.needs:
        yield from _section("Needs the extension", [", ".join(sorted(case.needs))])
    runs = with_live_reasons(case, scripts_of(case)).runs if case.is_live else case.runs
    for number, (run, played) in enumerate(zip(runs, reference.play(case), strict=True), 1):
        if manifest.then:
            place = f", in {layout.run_prefix(number - 1)}" if number > 1 else ""
            yield style(f"\nRun {number} of {len(case.runs)}{place}", bold=True, underline=True)
        if number == 1 or run.artifact != case.runs[0].artifact:
            for document in (run.artifact, *run.agents.values()):
                yield from _section("Flow", outline(document))
        yield from _section("Inputs", _inputs(run))
        yield from _section("Settings", _settings(run))
        if run.script:
            yield from _section("Script", script_lines(scripts_of(case)[number - 1]))
        yield from _section("Expected", _expected(run))
        events = [with_placeholder(line.decode()) for line in run.golden.events]
        yield from _section("Expected events", events)
        yield from _section("Also accepted", [choices.MEANINGS[c] for c in run.terms.accepts])
        excuses = dict.fromkeys(objection.message for objection in choices.excuses(run))
        yield from _section("May be refused on load, since no compiler writes it", list(excuses))
        hashed = [line for request in played.requests for line in _hashed(request)]
        yield from _section("Hashed: SHA-256 of the parts, as UTF-8, joined by one NUL", hashed)
    yield from _section("Files", [os.path.normpath(folder)])
    if report:
        yield from _section(f"On {printable(report.backend)}", _standing(case, report))


def _rules(case: Case) -> Iterator[str]:
    if not case.manifest.clauses:
        yield from case.manifest.rules
    for id_ in case.manifest.clauses:
        yield from cite([id_])
        if id_ in register():
            yield from (f"  {line}" for line in citations.sources(id_, register()[id_]))


def _standing(case: Case, report: Report) -> Iterator[str]:
    result = next((own for own in report.cases if own.case == case.name), None)
    if result is None:
        yield "the report does not have this case"
    elif result.falls_short() or result.verdict == "advice":
        yield from map(unstyle, terminal.failure(result))
    else:
        yield "; ".join([result.verdict, *result.findings])
    if result:
        answers = {SPECS_KEPT: specs_kept([result]), SAME_BYTES: same_bytes([result], "bytes")}
        yield from terminal.answer_lines(answers)
    guilty = result.guilty if result else ()
    for id_ in dict.fromkeys([*guilty, *case.manifest.clauses]):
        yield f"{id_}: {reason_for(id_, report) or standing_of(id_, report)}"


def _section(title: str, lines: Iterable[str]) -> list[str]:
    """Return `lines` indented under `title`, or nothing if there are no lines."""
    body = [f"  {printable(line)}" for line in lines]
    return ["", style(title, bold=True), *body] if body else []


def _inputs(run: Run) -> Iterator[str]:
    for name, value in jsonio.parse(run.inputs).items():
        yield f"{name} = {jsonio.compact(value).decode()}"


def _settings(run: Run) -> Iterator[str]:
    if run.memory is not None:
        yield f"memory = {jsonio.compact(jsonio.parse(run.memory)).decode()}"
    for field in msgspec.structs.fields(Terms):
        value = getattr(run.terms, field.name)
        if field.name in _SETTINGS and value is not field.default:
            yield f"{field.encode_name} = {jsonio.compact(msgspec.to_builtins(value)).decode()}"


def _expected(run: Run) -> Iterator[str]:
    names = " or ".join(f"`{name}`" for name in run.terms.names)
    yield f"the run has {run.terms.outcome}" + (f", and the failure names {names}" if names else "")
    if run.terms.outcome == "failed" and run.golden.events:
        yield f"why: {fields_in(run.golden.events[-1]).get('reason')}"
    if run.terms.says:
        yield f"its text on stderr names {listing(run.terms.says)}"
    if run.terms.failure_differs:
        yield "its failure has another text than that of the run before"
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
