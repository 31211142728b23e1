import pytest
from conform.validate.specimens import check
from msgspec.structs import replace
from preloaded import conform
from support import ROOT

from ingot_conform.oracle import choices
from ingot_conform.oracle.reference import make_case
from ingot_conform.suite import builder as b
from ingot_conform.suite import layout
from ingot_conform.suite.export import export
from ingot_conform.suite.selection import find_cases
from ingot_conform.validate import validate


def faults(summary):
    return [f"{file.file}: {file.errors[0]}" for file in summary.files if not file.valid]


def test_the_corpus_is_valid_except_for_what_a_case_breaks_on_purpose():
    summary = validate(ROOT / "conformance", ROOT / "cassettes")
    assert faults(summary) == []
    cases = find_cases(live=True)
    assert sum(file.kind == "case" for file in summary.files) == len(cases)
    assert 0 < sum(file.on_purpose for file in summary.files) < len(summary.files) / 20


def test_every_stream_that_the_corpus_accepts_in_place_of_a_golden_is_valid():
    streams = set()
    for entry in find_cases():
        if entry.manifest.accepts:
            run = entry.load().runs[0]
            allowed = choices.streams_allowed(run, [])
            allowed += choices.failures_allowed(run, len(run.golden.events) // 2 + 1)
            streams |= {b"\n".join(stream) for stream in allowed}
    assert len(streams) > 20
    assert [stream for stream in streams if not check(stream, kind="events").valid] == []


@pytest.fixture
def suite(tmp_path):
    """A valid case whose output looks like a faulty IR, and a case about a dangling id."""
    output = b.emit("out", {"irVersion": 1, "nodes": 2})
    valid = b.agent(b.verify("Check", True), output)
    dangling = b.agent({**b.checkpoint("a"), "next": "n9"})
    for name, agent in {"valid": valid, "dangling": dangling}.items():
        case = make_case(f"area/{name}", "A case.", b.make_run(agent))
        case = replace(case, manifest=replace(case.manifest, basis="spec"))
        layout.write_files(tmp_path / "suite/cases/area" / name, layout.case_files(case))
    return tmp_path / "suite"


def test_a_fault_that_a_case_is_about_counts_only_when_its_file_is_named(suite):
    result = conform("validate", suite)
    assert (result.returncode, result.stdout) == (0, "10 files: 9 valid, 1 broken on purpose\n")
    assert not validate(suite / "cases/area/dangling/agent.ir.json").valid


def test_an_export_is_valid_with_its_case_files_in_two_parts(suite, tmp_path):
    export(find_cases(suite), tmp_path / "out")
    summary = validate(tmp_path / "out")
    assert summary.valid and "case-extra" in [file.kind for file in summary.files]


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("expected/events.jsonl", lambda text: text.replace("Check", "Other"), "as the IR has it"),
        ("expected/events.jsonl", lambda text: text + "done\n", "not valid JSON"),
        ("expected/events.jsonl", lambda text: "", "must end in `runFinished`"),
        ("agent.ir.json", lambda text: text.replace('"verifier"', '"verifer"'), "`verifier`?"),
        ("inputs.json", lambda text: "[]", "expected an object"),
        ("case.toml", lambda text: text + 'cassette = "gone.json"\n', "gone.json"),
    ],
)
def test_a_mistake_in_a_case_is_one_error(suite, name, edit, words):
    path = suite / "cases/area/valid" / name
    path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")
    (fault,) = faults(validate(suite))
    assert fault.startswith(str(path)) and words in fault
