"""The report as JUnit XML, which CI servers show as a list of tests.

It has a failure or an error exactly when the run exits with 1.
"""

from collections.abc import Iterator, Sequence

from click import unstyle

from ingot_conform.judge.results import CaseResult
from ingot_conform.report import scores
from ingot_conform.report.gaps import not_tested
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_ref.io import junit
from ingot_ref.io.junit import JunitOutcome, JunitSuite, JunitTest

OPENING = f'{junit.DECLARATION}<testsuites name="ingot-conform"'


def render(reports: Sequence[Report]) -> str:
    # Servers know a test by its class and name, and drop one that they have seen.
    prefixes = [f"{report.backend}." if len(reports) > 1 else "" for report in reports]
    return junit.document(
        (suite for own in map(_suites, reports, prefixes) for suite in own), "ingot-conform"
    )


def _suites(report: Report, prefix: str) -> Iterator[JunitSuite]:
    properties = {"backend": report.backend, "compare": report.compare}
    properties |= {question: str(answer) for question, answer in report.answers.items()}
    properties |= {"spec": report.spec, "ladder": report.ladder_line}
    if report.shard:
        properties["shard"] = "{}/{}".format(*report.shard)
    if gaps := not_tested(report):
        properties["not tested"] = "; ".join(gaps)
    for area, cases in scores.by_area(report.cases).items():
        tests = [JunitTest(case.case, prefix + area, _outcome(case, report)) for case in cases]
        yield JunitSuite(prefix + area, tests, properties)
    if report.stale:
        suite, tests = f"{prefix}stale-baseline", []
        for name, why in report.stale.items():
            message = f"the baseline is out of date for `{name}`: {why}"
            advice = f"To bring it up to date: {report.mend or 'add --update-baseline to the run'}"
            tests.append(
                JunitTest(name, suite, JunitOutcome("failure", message, "stale", [advice]))
            )
        yield JunitSuite(suite, tests, properties)


def _outcome(case: CaseResult, report: Report) -> JunitOutcome | None:
    if cause := report.new_causes.get(case.case):
        return JunitOutcome(
            "skipped", f"known to fail: {case.known}; but now for a new cause: {cause}"
        )
    if case.known:
        return JunitOutcome("skipped", f"known to fail: {case.known}")
    if case.falls_short(report.strict):
        lines = [unstyle(line) for line in terminal.failure(case)]
        is_error = case.verdict in ("crash", "timeout")
        return JunitOutcome("error" if is_error else "failure", case.title, case.verdict, lines)
    if case.verdict == "advice":
        return JunitOutcome("skipped", f"advice: {case.title}")
    return None if case.passed else JunitOutcome("skipped", f"unsupported: {case.cause}")
