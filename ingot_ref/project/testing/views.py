"""Results as text and JUnit XML, and coverage as text and LCOV."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from ingot_ref.io.junit import JunitOutcome, JunitSuite, JunitTest, document
from ingot_ref.io.text import counted, printable
from ingot_ref.project.source.lines import SourcePlace
from ingot_ref.project.testing.results import (
    CassetteResult,
    CoveragePoint,
    FaultResult,
    PointKind,
    ProjectCoverage,
    ProjectReport,
    TestFailure,
)

_WIDTH = 1000
_MOST_NAMES = 8
_GROUPS: dict[str, tuple[PointKind, ...]] = {
    "nodes": ("node",),
    "branch arms": ("then", "else"),
    "loops": ("body",),
    "fallbacks": ("fallback",),
    "failing checks": ("failed-check",),
}
_MISSED: dict[PointKind, str] = {
    "node": "never reached",
    "then": "the condition is never true",
    "else": "the condition is never false",
    "body": "the body never runs",
    "fallback": "the fallback is never taken",
    "failed-check": "the check never fails",
}


def passed_line(result: CassetteResult) -> str:
    """Return the line for a cassette that passed, in the format of `ingot test`."""
    if result.expected_failure is not None:
        return shortened(f"ok   {result.name}  (fails: {result.expected_failure})")
    cost = f", {result.cost}" if result.cost else ""
    return printable(
        f"ok   {result.name}  ({result.steps} step(s), {result.tokens} token(s){cost})"
    )


def explanation(failure: TestFailure) -> Iterator[str]:
    """Yield the lines for a failure: its message, source lines, differences and advice."""
    yield shortened(failure.message)
    changed_places = [change.place for change in failure.changes]
    last_heading = None
    if len(failure.places) > 1 or (failure.places and failure.places[0] not in changed_places):
        yield from source_lines(failure.places)
        last_heading = f"at {failure.places[-1]}"
    for change in failure.changes:
        heading = f"{'gone from before' if change.is_gone else 'at'} {change.place}"
        if change.place and change.place.file and heading != last_heading:
            yield shortened(heading)
        last_heading = heading
        yield from (shortened(f"  {line}") for line in change.diff)
    stale = failure.stale
    is_in_diff = failure.changes and failure.places[-1:] == [failure.changes[-1].place]
    if stale and stale.same_request is None and not is_in_diff:
        yield from request_lines(stale.request)
    if failure.advice:
        yield printable(failure.advice)


def source_lines(places: Iterable[SourcePlace]) -> Iterator[str]:
    """Yield the source line of a failure, and then those of its callers."""
    for depth, place in enumerate(reversed([*places])):
        if place.file is not None:
            yield shortened(f"{'called from' if depth else 'at'} {place}")


def failure_lines(
    results: Iterable[CassetteResult], advise_on_all: Callable[[TestFailure], TestFailure]
) -> Iterator[str]:
    """Yield an explanation of each failure. Cassettes that fail for one cause share one.

    `advise_on_all` gives a shared failure the command that mends all of its cassettes.
    """
    groups: dict[object, list[tuple[str, TestFailure]]] = {}
    for result in results:
        if failure := result.failure:
            groups.setdefault(_cause_of(failure), []).append((result.name, failure))
    for (name, failure), *others in groups.values():
        message, *more = explanation(replace(failure, advice=None))
        if others:
            more.append(same_in([name for name, _ in others]))
            failure = advise_on_all(failure)
        if failure.advice:
            more.append(printable(failure.advice))
        yield f"FAIL {name}: {message}"
        yield from (f"     {line}" for line in more)


def same_in(names: list[str]) -> str:
    """Return the line that lists the other cassettes with the same failure."""
    shown = ", ".join(names[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
    return f"the same in {counted(len(names), 'other cassette')}: {shown}"


def _cause_of(failure: TestFailure) -> object:
    """Return what two failures share if one edit caused both. Their values may differ."""
    if failure.stale:
        return failure.stale.same_request is None, failure.places[-1]
    if failure.changes and failure.cause != "run":
        return failure.cause, failure.changes[0].place, failure.changes[0].summary
    return failure.message, *failure.places


def request_lines(parts: list[tuple[str, str]]) -> Iterator[str]:
    """Yield the new request. Without a transcript, only a digest of the old one is known."""
    yield "the request is now:"
    for label, text in parts:
        if text and label != "node id":
            yield shortened(f"  {label}: {text}")


def shortened(text: str) -> str:
    return printable(text if len(text) <= _WIDTH else text[:_WIDTH] + "…")


def fault_lines(results: Iterable[CassetteResult]) -> Iterator[str]:
    """Yield what happens if the calls on each source line fail, and then the totals."""
    faults = [(result.name, fault) for result in results for fault in result.faults]
    faults.sort(key=lambda pair: [(p.file or "", p.line or 0) for p in pair[1].places])
    names: dict[tuple[str, str], list[str]] = {}
    for name, fault in faults:
        place = fault.places[-1]
        source = f"  | {place.text}" if place.text else ""
        where = " from ".join(map(_where, reversed(fault.places)))
        names.setdefault((f"{where}: {_consequence(fault)}", source), []).append(name)
    for (line, source), calls in names.items():
        first, *others = dict.fromkeys(calls)
        cassettes = f"{first} and {len(others)} more" if others else first
        yield shortened(f"{line} ({counted(len(calls), 'call')} in {cassettes}){source}")
    totals = Counter(fault.outcome for _, fault in faults)
    yield (
        f"faults: {counted(len(faults), 'call')} ({totals['absorbed']} absorbed, "
        f"{totals['ends']} ending the run, {totals['unrecorded']} going past the recording)"
    )


def _consequence(fault: FaultResult) -> str:
    if fault.fallback is None:
        return "the run ends"
    own = fault.fallback == fault.places[-1]
    whose = "its fallback" if own else f"the fallback at {_where(fault.fallback)}"
    absorbed = f"{whose} absorbs it"
    end = f" at {_where(fault.end)}" if fault.end else ""
    if fault.outcome == "unrecorded":
        return f"{absorbed}, and the run goes on past what was recorded{end}"
    return f"{absorbed}, and then the run ends{end}" if fault.outcome == "ends" else absorbed


def _where(place: SourcePlace) -> str:
    return f"{place.file}:{place.line}" if place.file else str(place)


def coverage_lines(coverage: ProjectCoverage) -> Iterator[str]:
    """Yield what no cassette reaches on each source line, and then the totals."""
    for _, points in groupby(coverage.points, _line_or_node):
        on_line = list(points)
        reached = {(p.place.agent, p.place.node) for p in on_line if p.kind == "node" and p.hits}
        missed = [
            _MISSED[point.kind if (point.place.agent, point.place.node) in reached else "node"]
            for point in on_line
            if not point.hits
        ]
        if missed:
            place = on_line[0].place
            source = f"  | {place.text}" if place.text else ""
            yield shortened(f"{_where(place)}: {', '.join(dict.fromkeys(missed))}{source}")
    totals = []
    for group, kinds in _GROUPS.items():
        if hits := [point.hits for point in coverage.points if point.kind in kinds]:
            totals.append(f"{len(hits) - hits.count(0)}/{len(hits)} {group}")
    yield f"coverage: {_percent(coverage)} ({', '.join(totals) or 'no nodes'})"


def shortfall(report: ProjectReport) -> str | None:
    """Return the message for coverage below `--fail-under`, or `None`."""
    if not (report.coverage and report.lacks_coverage):
        return None
    return f"coverage is {_percent(report.coverage)}, and --fail-under is {report.fail_under:g}"


def _percent(coverage: ProjectCoverage) -> str:
    """Return the coverage as a percentage, rounded down so that 100% means everything."""
    return f"{math.floor(coverage.percent * 10) / 10:g}%"


def _line_or_node(point: CoveragePoint) -> tuple[object, object]:
    place = point.place
    return (place.file, place.line) if place.file else (place.agent, place.node)


def lcov(coverage: ProjectCoverage) -> bytes:
    """Return an LCOV tracefile (see geninfo(1)). Each point that is not a node becomes a branch."""
    records = []
    for file, points in groupby(coverage.points, lambda point: point.place.file):
        if file is not None:
            records += ["TN:", f"SF:{printable(file)}", *_lcov_file(list(points)), "end_of_record"]
    return "".join(f"{record}\n" for record in records).encode()


def _lcov_file(points: list[CoveragePoint]) -> Iterator[str]:
    lines: dict[int | None, int] = {}
    branches: dict[str, int | None] = {}
    for line, on_line in groupby(points, lambda point: point.place.line):
        by_node = groupby(on_line, lambda point: (point.place.agent, point.place.node))
        for block, (_, (node, *others)) in enumerate(by_node):
            lines[line] = max(lines.get(line, 0), node.hits)
            arms = [point.hits for point in others]
            if len(arms) == 1:  # LCOV refuses a line that ran and took none of its branches.
                # A loop's other arm is its exit, which it takes however often its body runs.
                arms.append(node.hits if others[0].kind == "body" else node.hits - arms[0])
            elif arms and node.hits and not any(arms):  # The run failed in the condition.
                arms.append(node.hits)
            for number, hits in enumerate(arms):
                branches[f"{line},{block},{number}"] = hits if node.hits else None
    yield from (f"BRDA:{key},{'-' if hits is None else hits}" for key, hits in branches.items())
    yield from (f"BRF:{len(branches)}", f"BRH:{len(list(filter(None, branches.values())))}")
    yield from (f"DA:{line},{hits}" for line, hits in lines.items())
    yield from (f"LF:{len(lines)}", f"LH:{len(list(filter(None, lines.values())))}")


def junit(report: ProjectReport) -> bytes:
    tests = []
    for result in report.results:
        outcome = None
        if failure := result.failure:
            lines, is_error = list(explanation(failure)), failure.cause == "unreadable"
            outcome = JunitOutcome(
                "error" if is_error else "failure", lines[0], failure.cause, lines
            )
        tests.append(JunitTest(result.name, result.agent or report.source, outcome))
    if report.coverage and report.fail_under is not None:
        message, lines = shortfall(report), list(coverage_lines(report.coverage))
        outcome = JunitOutcome("failure", message, "coverage", lines) if message else None
        tests.append(JunitTest("coverage", report.source, outcome))
    return document([JunitSuite(report.source, tests)]).encode()
