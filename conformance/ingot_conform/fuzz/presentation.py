"""Presents a bug to the user as a named case and a text report."""

import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ingot_conform.fuzz.bugs import Bug, symptoms_of
from ingot_conform.report.views import terminal
from ingot_conform.report.views.flow import outline
from ingot_conform.suite.case import Case
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable

_WORDS_IN_A_NAME = 7
_MOST_ROWS = 5
_SETTINGS = ("approvals", "prices", "max-steps", "stop-at")


def case_of(bug: Bug) -> Case:
    """Return the bug's smallest case, named after its contents so that it overwrites no other."""
    smallest = bug.occurrences[0]
    case, traits = smallest.failure.case, sorted(smallest.failure.traits)
    stem = "-".join(re.findall("[a-z]+", str(smallest.symptom).lower())[:_WORDS_IN_A_NAME])
    name = f"{stem}-{hashlib.sha256(repr(case.runs).encode()).hexdigest()[:8]}"
    if bug.caveat:
        what = f"Found by fuzzing; {bug.caveat}."
    else:
        what = f"Found by fuzzing. It needs {'; '.join(traits) or 'nothing at all'}."
    return Case(name, replace(case.manifest, what=what), case.runs)


def report(bug: Bug, case: Case, rerun: str | None) -> Iterator[str]:
    """Yield the runner's report of the failure, without other bugs' findings, then the program."""
    symptoms = {found.symptom for found in bug.occurrences}
    result = bug.occurrences[0].failure.result
    details = tuple(found for found in result.details if symptoms & {*symptoms_of(found)})
    result = replace(result, case=case.name, what=case.manifest.what, details=details, rerun=rerun)
    yield from terminal.failure(result)
    for symptom in sorted(map(str, symptoms.difference(*map(symptoms_of, details)))):
        yield f"  in other programs: {printable(symptom)}"
    yield "  the program:"
    yield from (f"    {printable(line)}" for line in _program(case))


def _program(case: Case) -> Iterator[str]:
    run = case.runs[0]
    for document in (run.artifact, *run.agents.values()):
        yield from outline(document)
    if inputs := jsonio.parse(run.inputs):
        yield f"given {_in_order(inputs)}"
    if run.memory is not None:
        yield f"stored memory {_in_order(jsonio.parse(run.memory))}"
    terms = msgspec.to_builtins(run.terms)
    yield from (f"{name} {_in_order(terms[name])}" for name in _SETTINGS if name in terms)
    cassette = jsonio.parse(run.cassette)
    for rows in ("interactions", "toolCalls", "consultations"):
        for row in cassette.get(rows, ())[:_MOST_ROWS]:
            key = next(key for key in ("value", "answer", "error") if key in row)
            yield f"recorded at {row['node']}: {key} {_in_order(row[key])}"


def _in_order(value: Json) -> str:
    """Return compact JSON with the keys unsorted, because the bug may depend on their order."""
    return msgspec.json.encode(value).decode()
