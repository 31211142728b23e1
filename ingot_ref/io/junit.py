"""Writes JUnit XML, using only the elements and attributes that Jenkins's schema allows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import msgspec

from ingot_ref.io.text import printable

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


class JunitOutcome(msgspec.Struct, frozen=True):
    """Why a test did not pass."""

    tag: Literal["failure", "error", "skipped"]
    message: str
    type: str | None = None
    lines: Sequence[str] = ()


class JunitTest(msgspec.Struct, frozen=True):
    name: str
    classname: str
    outcome: JunitOutcome | None = None


class JunitSuite(msgspec.Struct, frozen=True):
    name: str
    tests: Sequence[JunitTest]
    properties: Mapping[str, str] = {}


def document(suites: Iterable[JunitSuite], name: str | None = None) -> str:
    """Return the JUnit XML for `suites`."""
    from xml.etree import ElementTree as xml  # Imported late, because only `--junit` needs it.

    def add(parent: xml.Element, tag: str, **attributes: str | None) -> xml.Element:
        # XML has no way to spell most control characters, so they become visible escapes.
        given = {key: printable(text) for key, text in attributes.items() if text is not None}
        return xml.SubElement(parent, tag, given)

    def count(element: xml.Element, **tags: str) -> None:
        element.attrib |= {key: str(len([*element.iter(tag)])) for key, tag in tags.items()}

    root = xml.Element("testsuites", {"name": printable(name)} if name else {}, time="0")
    for suite in suites:
        # Some readers need a `time`. With 0, the same results still give the same bytes.
        element = add(root, "testsuite", name=suite.name, time="0")
        if suite.properties:
            properties = add(element, "properties")
            for key, value in suite.properties.items():
                add(properties, "property", name=key, value=value)
        for test in suite.tests:
            case = add(element, "testcase", classname=test.classname, name=test.name, time="0")
            if outcome := test.outcome:
                why = add(case, outcome.tag, type=outcome.type, message=outcome.message)
                why.text = "\n".join(map(printable, outcome.lines))
        count(element, tests="testcase", failures="failure", errors="error", skipped="skipped")
    # The schema allows no `skipped` on the root.
    count(root, tests="testcase", failures="failure", errors="error")
    xml.indent(root)
    return f"{DECLARATION}{xml.tostring(root, encoding='unicode')}\n"
