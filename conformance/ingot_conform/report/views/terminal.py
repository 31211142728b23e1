"""The report for a person at a terminal. It ends with what to fix first, and the verdict."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from click import style

from ingot_conform.compare.findings import EXPECTED_AND_ACTUAL, Excerpt, Finding, traffic_of
from ingot_conform.judge.breaches import ABOUT_A_CASSETTE
from ingot_conform.judge.results import VERDICTS, CaseResult
from ingot_conform.report import scores
from ingot_conform.report.answers import RunAnswer
from ingot_conform.report.gaps import not_tested
from ingot_conform.report.groups import FailureGroup, by_blame
from ingot_conform.report.model import Report
from ingot_conform.report.views.standings import reason_for
from ingot_conform.suite.clauses import BASES, cite, register
from ingot_ref.io.text import counted, printable

_MOST_CAUSES = 20
_MOST_HEADLINES = 3
_MOST_NAMES = 6
_ROW = re.compile(r".{1,90}$|.{45,89} |.{90}")
"""As much of a line as fits on one row, up to a space if there is one."""
_COLOURS = {"pass": "green", "-": "red", "+": "green"}
_COLOURS |= dict.fromkeys(["unsupported", "known", "advice"], "yellow")


def render(report: Report, *, verbose: bool = False) -> str:
    """Return the report as text. With `verbose`, list every case and show every failure in full."""
    blocks: list[Iterable[str]] = [[f"Checking {style(printable(report.backend), bold=True)}"]]
    blocks.append(_areas(report))  # First, since it is the longest and the least urgent.
    blocks.append(advice(report))
    groups = by_blame(report.failures)
    if verbose:
        blocks.append(_verdict_line(case) for case in report.cases)
        blocks += map(failure, [*report.advice, *report.failures])
    else:
        blocks += map(group_of_failures, groups[:_MOST_CAUSES])
        if len(groups) > _MOST_CAUSES:
            blocks.append(_other_causes(groups[_MOST_CAUSES:]))
    blocks.append(_hints(report.failures))
    blocks += [clause_counts(report), _stale(report), _fix_first(report, groups)]
    blocks.append(
        [*_not_tested(report), report.ladder_line, *answer_lines(report.answers), _summary(report)]
    )
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def failure(case: CaseResult) -> Iterator[str]:
    """Yield the lines that show all that is wrong in `case`."""
    return _failure([case], _rules(case.guilty, case.suspects), case.title, case.details)


def group_of_failures(group: FailureGroup) -> Iterator[str]:
    """Yield the lines that show the group's first case, and then name the others."""
    rules = _rules([group.clause] if group.clause else [], group.suspects)
    return _failure(group.cases, rules, group.summary, group.findings)


def _rules(guilty: Sequence[str], suspects: Sequence[str]) -> list[str]:
    """Return a line for each rule to blame. One that no finding names is only called likely."""
    likely = [f"{'or' if at else 'likely rule'}: {rule}" for at, rule in enumerate(cite(suspects))]
    return likely + [f"rule: {rule}" for rule in cite([c for c in guilty if c not in suspects])]


def _failure(
    group: Sequence[CaseResult], rules: Sequence[str], cause: str, found: Sequence[Finding]
) -> Iterator[str]:
    case, *others = group
    heading = f"{style(case.verdict.upper(), fg='red', bold=True)} {printable(case.case)}"
    yield heading + (f", and {len(others)} more: {printable(cause)}" if others else "")
    yield f"  {printable(case.what)}"
    yield from (f"  {printable(rule)}" for rule in rules)
    if not (rules and case.clauses):
        yield from (style(f"  tests: {printable(pin)}", dim=True) for pin in case.pins)
    if verdicts := ", ".join(f"{dialect}: {own}" for dialect, own in by_dialect(case).items()):
        yield f"  by dialect: {printable(verdicts)}"
    yield from (f"  {line}" for line in findings(found))
    if case.backend_said:
        yield "  the backend said:"
        yield from (f"    {printable(line)}" for line in case.backend_said)
    if case.rerun:
        yield f"  rerun: {printable(case.rerun)}"
    if others:
        yield f"  {len(group)} cases have this cause. The others: {_names(c.case for c in others)}"


def by_dialect(case: CaseResult) -> Mapping[str, str]:
    """Return the verdict in each dialect, if the case ran in several. Advice is no failure."""
    if len(case.dialects) < 2:
        return {}
    if case.verdict == "advice":
        return case.dialects | dict.fromkeys(case.failing_dialects, "advice")
    return case.dialects


def findings(found: Iterable[Finding]) -> Iterator[str]:
    """Yield each complaint with its evidence, and then the requests and replies, each once."""
    found = list(found)
    for finding in found:
        yield printable(finding.message)
        if finding.diff and finding.sides != EXPECTED_AND_ACTUAL:
            yield style("  (- {}, + {})".format(*finding.sides).lower(), dim=True)
        for line in finding.diff:
            yield "  " + style(printable(line), fg=_COLOURS.get(line[:1]))
        for excerpt in finding.excerpts:
            yield from (f"  {line}" for line in _excerpt(excerpt))
    for excerpt in traffic_of(found):
        yield from _excerpt(excerpt)


def _excerpt(excerpt: Excerpt) -> Iterator[str]:
    """Yield the lines, with carets under each mark, which a log without colours keeps too."""
    yield style(f"{printable(excerpt.title)}:", bold=True)
    for pieces in excerpt.pieces():
        shown = [printable(piece) for piece in pieces]
        line = "".join(shown)
        carets = "".join(" ^"[number % 2] * len(piece) for number, piece in enumerate(shown))
        if "^" not in carets:
            yield f"  {line}"
            continue
        # A terminal would wrap a long line, and its carets would then point elsewhere.
        for row in _ROW.finditer(line):
            yield f"  {row[0].rstrip()}"
            if under := carets[row.start() : row.end()].rstrip():
                yield f"  {style(under, fg='red', bold=True)}"


def advice(report: Report) -> Iterator[str]:
    """Yield a line for each case whose advice the backend does not follow."""
    if report.advice:
        yield style("Advice, which no spec demands and which fails no run:", fg="yellow", bold=True)
    for case in report.advice:
        yield printable(f"  {case.case}: {case.what}")
        yield from (f"    {printable(finding)}" for finding in case.findings[:1])


def _hints(failures: Sequence[CaseResult]) -> Iterator[str]:
    lines = (line for case in failures for finding in case.details for line in finding.diff)
    if any(line.startswith(("-", "+")) for line in lines):
        yield "In a diff, - is what the case expects and + is what the backend did."
    if failures:
        suite = "" if failures[0].basis else " --suite DIR"  # Only built-in cases have a basis.
        yield f"`ingot-conform explain CASE{suite}` shows a case's flow and what is hashed in it."
    early = (case for case in failures if case.details and case.details[0].kind == "fails-early")
    if any(ABOUT_A_CASSETTE.search(line) for case in early for line in case.backend_said):
        yield "To learn which byte of a digest is wrong, have the backend write this to stderr:"
        yield '  {"hashed":{"node":"n0","parts":["each","part","that it hashed"]}}'


def _verdict_line(case: CaseResult) -> str:
    verdict = scores.status(case)
    why = case.known or (case.cause if verdict == "unsupported" else "")
    label = style(f"{verdict:11}", fg=_COLOURS.get(verdict, "red"))
    return f"{label} {printable(case.case)}" + (f" ({printable(why)})" if why else "")


def _other_causes(groups: list[FailureGroup]) -> Iterator[str]:
    yield f"{counted(len(groups), 'more cause')}, which --verbose shows in full:"
    for group in groups:
        yield f"  {_names(case.case for case in group.cases)}: {printable(group.title)}"


def _names(names: Iterable[str]) -> str:
    listed = [printable(name) for name in names]
    rest = len(listed) - _MOST_NAMES
    return ", ".join(listed[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _areas(report: Report) -> Iterator[str]:
    areas = scores.by_area(report.cases)
    if not any(case.basis for case in report.cases):
        return
    width = max(map(len, [*areas, "area"]))
    yield style(f"{'area':{width}}  {'spec':>9}  {'de-facto':>9}  unsupported", bold=True)
    for area, cases in areas.items():
        spec, de_facto = (
            _ratio([case for case in cases if case.basis == basis])
            for basis in ("spec", "de-facto")
        )
        unsupported = sum(case.verdict == "unsupported" for case in cases) or ""
        yield f"{printable(area):{width}}  {spec}  {de_facto}  {unsupported:>11}".rstrip()


def _ratio(cases: list[CaseResult]) -> str:
    is_short = any(case.falls_short() for case in cases)
    return style(f"{scores.ratio(cases):>9}", fg="red" if is_short else None)


def clause_counts(report: Report) -> Iterator[str]:
    if any(case.clauses for case in report.cases):
        standings = {id_: report.clauses[id_] for id_ in report.clauses if id_ in register()}
        for basis in BASES:
            counts = Counter(s for c, s in standings.items() if register()[c].basis == basis)
            shown = (f"{counts[name]} {name}" for name in scores.STANDINGS if counts[name])
            if counts:
                yield f"Clauses, {basis}: {', '.join(shown)}"
        for name in ("broken", "suspected"):
            if clauses := [clause for clause, standing in standings.items() if standing == name]:
                yield f"{name.capitalize()}: {_names(clauses)}"
        blocked: dict[str, list[str]] = {}
        for clause in report.blocked_by:
            blocked.setdefault(reason_for(clause, report), []).append(clause)
        for reason, clauses in list(blocked.items())[:_MOST_NAMES]:
            yield f"{printable(reason[0].upper() + reason[1:])}: {_names(clauses)}"
        if len(blocked) > _MOST_NAMES:
            yield (
                "To see what blocks the others, add `--report report.json`, "
                "and then run `ingot-conform coverage --from report.json`."
            )


def _not_tested(report: Report, live_flag: str = "--live") -> Iterator[str]:
    return (f"Not tested: {printable(gap)}" for gap in not_tested(report, live_flag))


def _fix_first(report: Report, groups: Sequence[FailureGroup]) -> Iterator[str]:
    if line := no_new_failures(report):
        yield style(line, fg="green", bold=True)
    if not groups:
        return
    first = groups[0]
    yield f"{style('Fix first:', fg='red', bold=True)} {headline(first)}"
    yield f"  {printable(first.cases[0].rerun or first.cases[0].case)}"
    yield from (f"Then: {headline(group)}" for group in groups[1:_MOST_HEADLINES])
    if len(groups) > _MOST_HEADLINES:
        yield f"Then {counted(len(groups) - _MOST_HEADLINES, 'more cause')}"


def no_new_failures(report: Report) -> str:
    """Return the line that a run leads with if its baseline excuses all its failures."""
    known = sum(bool(case.known) for case in report.cases)
    if report.failures or not known:
        return ""
    return f"0 new failures, and {known:,} that the baseline lists"


def headline(group: FailureGroup) -> str:
    return f"{'likely ' if group.suspects else ''}{printable(group.title)}{size_of(group)}"


def size_of(group: FailureGroup) -> str:
    """Return the number of cases in brackets, unless the title already counts them."""
    return f" ({counted(len(group.cases), 'case')})" if len(group.symptoms) == 1 else ""


def conclusion(report: Report, live_flag: str = "--live") -> Iterator[str]:
    """Yield the last lines of the report, for a caller that shows the failures itself."""
    yield from advice(report)
    yield from _fix_first(report, by_blame(report.failures))
    yield from _not_tested(report, live_flag)
    yield report.ladder_line
    yield from answer_lines(report.answers)


def _stale(report: Report) -> Iterator[str]:
    if report.stale:
        yield style("The baseline is stale:", fg="red", bold=True)
        yield from (f"  {printable(name)}: {printable(why)}" for name, why in report.stale.items())
    if report.new_causes:
        yield style("Known to fail, but now for a new cause:", fg="yellow", bold=True)
        yield from (f"  {printable(n)}: {printable(why)}" for n, why in report.new_causes.items())
    if report.mend:
        yield f"To bring the baseline up to date: {printable(report.mend)}"


def answer_lines(answers: Mapping[str, RunAnswer]) -> Iterator[str]:
    for question, answer in answers.items():
        yield printable(f"{question[0].upper()}{question[1:]}: {answer}")


def _summary(report: Report) -> str:
    counts = scores.counts(report.cases)
    order: tuple[scores.Status, ...] = (*VERDICTS, "known")
    parts = [f"{counts[name]:,} {scores.WORDS[name]}" for name in order if name in counts]
    if report.not_run:
        parts.append(f"{report.not_run:,} {scores.NOT_RUN}")
    total = len(report.cases) + report.not_run
    line = f"{counted(total, 'case')}: {', '.join(parts) or 'nothing to run'}"
    if report.shard:
        line += " (shard {}/{})".format(*report.shard)
    return style(line, fg="green" if report.ok else "red", bold=True)
