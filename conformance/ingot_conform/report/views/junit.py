"""The report as JUnit XML, which CI servers show as a list of tests.

It has a failure or an error exactly when the run exits with 1.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from click import unstyle

from ingot_conform.judge.results import CaseResult
from ingot_conform.report import scores
from ingot_conform.report.model import Report
from ingot_conform.report.views import terminal
from ingot_ref.io.text import printable

OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="ingot-conform"'
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(reports: Sequence[Report]) -> str:
    root = Element("testsuites", name="ingot-conform")
    for report in reports:
        # Servers know a test by its class and name, and drop one that they have seen.
        prefix = f"{report.backend}." if len(reports) > 1 else ""
        for area, cases in scores.by_area(report.cases).items():
            suite = _suite(root, prefix + area, report)
            for case in cases:
                _case(_test(suite, case.case), case, report)
        if report.stale:
            suite = _suite(root, f"{prefix}stale-baseline", report)
            for name, why in report.stale.items():
                message = f"the baseline lists `{name}`: {why}"
                failure = _outcome(_test(suite, name), "failure", message, type="stale")
                failure.text = printable(f"To bring it up to date: {report.mend or message}")
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    declaration = OPENING.partition("\n")[0]
    return f"{declaration}\n{tostring(root, encoding='unicode')}\n"


def _suite(root: Element, name: str, report: Report) -> Element:
    suite = SubElement(root, "testsuite", name=printable(name))
    properties = SubElement(suite, "properties")
    for key, value in (("backend", report.backend), ("compare", report.compare)):
        SubElement(properties, "property", name=key, value=printable(value))
    for question, answer in report.answers.items():
        SubElement(properties, "property", name=question, value=str(answer))
    if report.shard:
        SubElement(properties, "property", name="shard", value="{}/{}".format(*report.shard))
    return suite


def _test(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))


def _case(test: Element, case: CaseResult, report: Report) -> None:
    if cause := report.new_causes.get(case.case):
        _outcome(test, "skipped", f"known to fail: {case.known}; but now for a new cause: {cause}")
    elif case.known:
        _outcome(test, "skipped", f"known to fail: {case.known}")
    elif case.falls_short(report.strict):
        tag = "error" if case.verdict in ("crash", "timeout") else "failure"
        outcome = _outcome(test, tag, case.cause, type=case.verdict)
        outcome.text = unstyle("\n".join(terminal.failure([case])))
    elif not case.passed:
        _outcome(test, "skipped", f"unsupported: {case.cause}")


def _outcome(test: Element, tag: str, message: str, **attributes: str) -> Element:
    # XML has no way to spell most control characters, so they become visible escapes.
    return SubElement(test, tag, attributes, message=printable(message))
