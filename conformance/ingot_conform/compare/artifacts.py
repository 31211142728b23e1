"""Compares the artifacts that a run wrote with the expected ones."""

import codecs
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ingot_conform.compare import json_differences, stated
from ingot_conform.compare.events import Mode
from ingot_conform.compare.findings import Finding, FindingKind, Place, first_difference, shown
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio

_NOT_JSON = "text that is not JSON"
_MOST_FINDINGS = 5


def compare_artifacts(
    expected: Mapping[str, bytes],
    actual: Mapping[str, bytes | None],
    optional: Collection[str] = (),
    mode: Mode = "bytes",
) -> list[Finding]:
    """Return the differences between two sets of files. `optional` outputs may be there or not.

    In `actual`, `None` stands for anything but a plain file.
    """
    findings = []
    for name in sorted({*expected, *actual}):
        label, content = shown(name, width=80), actual.get(name)
        if name not in actual:
            written = ", ".join(shown(other, width=80) for other in sorted(actual)[:5]) or "nothing"
            message = f"the artifact `{label}` was not written; the output folder holds {written}"
            findings.append(_about("missing-artifact", name, "an artifact is missing", message))
        elif content is None:
            message = f"`{label}` is not a plain file"
            findings.append(_about("missing-artifact", name, "an artifact is not a file", message))
        elif name in expected:
            if not same_artifact(name, expected[name], content, mode):
                findings.append(compare_artifact(name, expected[name], content))
        elif name.rpartition(".")[0] not in optional:
            message = f"`{label}` is in the output folder, and is not an output of this run"
            findings.append(_about("surplus-artifact", name, "a surplus artifact", message))
    # If an output exists under another extension, only its file name is wrong.
    lost = {name.rpartition(".")[0] for name in expected if name not in actual}
    found = {name.rpartition(".")[0] for name in actual if name not in expected}
    return [
        replace(one, clause="artifacts.files")
        if (one.place.artifact or "").rpartition(".")[0] in lost & found
        else one
        for one in findings[:_MOST_FINDINGS]
    ]


def same_artifact(name: str, expected: bytes, actual: bytes, mode: Mode) -> bool:
    """Return whether two files have the same bytes or, under `spec`, hold the same value."""
    if expected == actual or mode != "spec":
        return expected == actual
    if name.endswith(".json"):
        try:
            values = [jsonio.parse(one.removeprefix(codecs.BOM_UTF8)) for one in (expected, actual)]
        except FormatError:
            return False
        return jsonio.equal(*map(stated.value, values))
    # Accept a BOM, CRLF or a final newline, which writing a text file may add. Anything missing
    # would change the value.
    return any(
        actual.removeprefix(codecs.BOM_UTF8) in (text, text.replace(b"\n", b"\r\n"))
        for text in (expected, expected + b"\n")
    )


def _about(kind: FindingKind, name: str, cause: str, message: str) -> Finding:
    return Finding(cause, message, (), kind, Place(artifact=shown(name)))


def compare_artifact(name: str, expected: bytes, actual: bytes) -> Finding:
    """Return a finding that describes how the two contents of the file `name` differ."""
    offset = first_difference(expected, actual)
    extension = shown(name.rpartition(".")[2], width=10)
    ways, what, detail = _how(expected, actual, is_json=extension == "json")
    line = expected.count(b"\n", 0, offset) + 1
    message = f"the artifact `{shown(name, width=80)}` differs at byte {offset} (line {line})"
    start = expected.rfind(b"\n", 0, offset) + 1
    before = expected[expected.rfind(b"\n", 0, max(start - 1, 0)) + 1 : start]
    diff = [f"  {shown(before)}"] if before else []
    for mark, content in (("-", expected), ("+", actual)):
        rest = content[start : content.find(b"\n", offset) + 1 or None]
        diff.append(f"{mark} {shown(rest, offset - start) or '(the end of the file)'}")
    clause = None
    if ways and same_artifact(name, expected, actual, "spec"):
        clause = _clause(name, ways)
    elif what == _NOT_JSON:  # No spec says in which form an output is written to a file.
        clause = "artifacts.files"
    return Finding(
        f"a .{extension} artifact has {what}",
        f"{message}: {detail or what}",
        tuple(diff),
        "artifact-bytes" if ways else "artifact-value",
        Place(artifact=shown(name)),
        clause,
        ways,
    )


def _clause(name: str, ways: tuple[str, ...]) -> str:
    layout = "json.pretty" if name.endswith(".json") else "artifacts.files"
    return json_differences.clause_of(ways, layout)


def _how(expected: bytes, actual: bytes, is_json: bool) -> tuple[tuple[str, ...], str, str | None]:
    """Return how the same value is written differently (if it is), a summary and a detail."""
    common_mistakes = {
        "a newline added at its end": actual == expected + b"\n",
        "no final newline": actual + b"\n" == expected,
        "a byte order mark": actual == codecs.BOM_UTF8 + expected,
        "other line endings (CRLF and LF)": (
            actual.replace(b"\r\n", b"\n") == expected.replace(b"\r\n", b"\n")
        ),
    }
    for mistake, is_made in common_mistakes.items():
        if is_made:
            return (mistake,), mistake, None
    if not is_json:
        return (), "other text", None
    try:
        values = jsonio.parse(expected), jsonio.parse(actual)
    except FormatError:
        return (), _NOT_JSON, None
    if difference := json_differences.value_difference(*values, "$"):
        is_same_number = jsonio.equal(*map(stated.value, values))
        what = "an integer for a float, or the reverse" if is_same_number else "another value"
        return (), what, str(difference)
    ways = json_differences.byte_difference(expected, actual)
    return ways, f"the same value in different bytes: {', '.join(ways)}", None
