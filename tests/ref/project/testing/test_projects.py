"""`ingot-ref test`, and `ingot-ref run` on a project."""

import codecs
import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import ROOT, SAMPLES, SCRIPTS, command, ingot_ref, make_project, needs

from ingot_ref.cli import test as test_command
from ingot_ref.io import files
from ingot_ref.project.testing import pool, results

EXAMPLE = Path("tests/cassettes/example.json")
PRICE = '[[model.price]]\nmodel = "stub-1"\ninput = "9000"\noutput = "0"\ncurrency = "usd"\n'


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """The command in this process, which gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words, **flags):
        code = test_command.main(test_command.TestFlags(*words, **flags))
        return code, "".join(capfd.readouterr())

    return run


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def add_row():
    cassette = json.loads(EXAMPLE.read_text())
    cassette["interactions"] *= 2
    EXAMPLE.write_text(json.dumps(cassette))


CHANGES = {
    "none": (0, "ok   example  (3 step(s), 450 token(s))\n", lambda: None),
    "prompt": (1, "at main.ing:23: emit", lambda: edit("main.ing", "a note", "a poem")),
    "renamed": (1, "recorded from", lambda: edit("main.ing", "agent Logbook", "agent Diary")),
    "source": (1, "does not compile", lambda: edit("main.ing", "verify", "verfy")),
    "row": (1, "left over in the cassette", add_row),
    "cost": (1, "`cost` limit", lambda: make_project(Path(), "logbook", PRICE)),
    "empty": (2, "example.json: not valid JSON", lambda: EXAMPLE.write_text("")),
    "manifest": (2, "ingot.toml", lambda: edit("ingot.toml", "[project]", "[project")),
    "no manifest": (2, "there is no ingot.toml", Path("ingot.toml").unlink),
}


@needs("ingot")
@pytest.mark.parametrize(("code", "said", "change"), CHANGES.values(), ids=CHANGES)
def test_it_exits_as_ingot_test_does(run, code, said, change):
    make_project(Path(), "logbook")
    change()
    ours, output = run()
    assert (ours, command("ingot", "test").returncode) == (code, code)
    assert said in output


@needs("ingot")
def test_a_key_in_a_cassette_stops_the_build_and_not_the_tests(run):
    make_project(Path(), "logbook")
    shutil.rmtree("target")
    edit(EXAMPLE, '"stub-1"', f'"sk-{"madeup" * 4}"')
    code, output = run()
    assert (code, command("ingot", "test").returncode, Path("target").exists()) == (0, 0, False)
    assert "was not updated: ingot build: tests/cassettes/example.json line" in output


@needs("ingot")
def test_it_builds_and_takes_ingots_arguments(run):
    make_project(Path("p"), "logbook")
    shutil.rmtree("p/target")
    shutil.copytree("p/tests/cassettes", "p/more")
    shutil.copy("p/more/example.json", "p/more/second.json")
    arguments = "test", "p/main.ing", "sec", "--cassettes", "more", "--color", "never"
    assert ingot_ref(*arguments).stdout == command("ingot", *arguments).stdout != ""
    built = Path("p/target/ingot/Logbook.ir.json").read_bytes()
    assert built == (SAMPLES / "logbook/Logbook.ir.json").read_bytes()


def test_without_ingot_or_click_it_replays_the_build_gates_and_questions_included(run):
    make_project(Path(), "harbour")
    EXAMPLE.write_bytes(codecs.BOM_UTF8 + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    argv = sys.executable, "-Ximporttime", "-m", "ingot_ref", "test"
    result = command(*argv, env={**os.environ, "PATH": str(SCRIPTS)})
    assert result.stdout == "ok   example  (7 step(s), 300 token(s))\n1 passed\n"
    assert "click" not in result.stderr


def test_it_never_passes_without_testing_every_cassette_that_was_asked_for(run):
    folder = make_project(Path(), "logbook") / "tests/cassettes"
    for name in ("example", "exam", "example.json", str(EXAMPLE), str(folder)):
        assert run(name)[0] == 0
    assert (run("exmaple")[0], run(".", "exmaple")[0], run(cassettes=Path("none"))[0]) == (2, 2, 2)
    (folder / "a/b").mkdir(parents=True)
    for name in ("a/b/deep.json", "LOUD.JSON"):
        (folder / name).write_text(EXAMPLE.read_text().replace("tides", "other"))
    code, output = run()
    assert (code, "the same in 1 other cassette: a/b/deep" in output) == (1, True)
    assert (run(str(EXAMPLE))[0], output.count("the request is now")) == (0, 1)


@needs("ingot")
@pytest.mark.parametrize("file", ["main.ing", "shared.ing", "target/ingot/Logbook.ir.json"])
def test_without_the_compiler_it_passes_only_on_a_build_of_this_source(run, monkeypatch, file):
    make_project(Path(), "logbook")
    Path("shared.ing").write_text("language 0.4\ntype extra { Draft: int }\n")
    edit("main.ing", "samples.logbook\n", 'samples.logbook\nimport "./shared.ing" { type extra }\n')
    assert run()[0] == 0
    monkeypatch.setenv("PATH", str(SCRIPTS))
    assert run()[0] == 0
    Path(file).write_text(Path(file).read_text() + "\n")
    code, output = run()
    assert (code, "--no-build" in output, run(no_build=True)[0]) == (2, True, 0)


@needs("ingot")
def test_a_source_file_that_is_not_the_entry_is_charged_the_manifests_prices(run):
    make_project(Path(), "logbook", PRICE)
    shutil.copy("main.ing", "other.ing")
    assert "`cost` limit" in run("other.ing")[1]


def test_a_stale_row_is_data_with_the_lines_of_each_caller_and_no_key(run, monkeypatch):
    make_project(Path(), "harbour")
    monkeypatch.setenv("PATH", str(SCRIPTS))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    edit("target/ingot/Headline.ir.json", "a headline", "sk-test-0123456789")
    output = run(as_json=True, no_build=True)[1]
    failure = json.JSONDecoder().raw_decode(output)[0]["results"][0]["failure"]
    assert [place["line"] for place in failure["places"]] == [54, 18]
    stale = failure["stale"]
    assert (stale["rows"], stale["index"], stale["recordedNode"]) == ("interactions", 1, "n0")
    assert ["prompt", "Write [redacted OPENAI_API_KEY]."] in stale["request"]
    assert "sk-test" not in output


def test_a_run_that_is_meant_to_fail_must_start_fit_and_fail(run):
    failing = make_project(Path(), "logbook") / "tests/cassettes/failing"
    failing.mkdir()
    shutil.copy(SAMPLES / "logbook/cassette-failed.json", failing / "check.json")
    code, output = run(fail_under=100)
    assert (code, "1/1 failing checks" in output) == (0, True)
    for name, old, new in (("ends", "", ""), ("stale", "tides", "x"), ("refused", "topic", "x")):
        (failing / f"{name}.json").write_text(EXAMPLE.read_text().replace(old, new))
    assert "2 passed, 3 failed" in run()[1]


def test_coverage_has_each_kind_of_point_on_its_line_whatever_the_line_endings(run):
    make_project(Path(), "harbour")
    if shutil.which("ingot"):
        source = Path("main.ing").read_bytes().replace(b"Reaches", "Réachés".encode())
        Path("main.ing").write_bytes(source.replace(b"\n", b"\r\n"))
    code, output = run(fail_under=92.4, lcov=Path("lcov.info"))
    assert (code, run(fail_under=92.3)[0]) == (1, 0)
    assert "main.ing:46: the check never fails  | verify Enough(rows)\n" in output
    assert "main.ing:56: the condition is never false" in output
    records = Path("lcov.info").read_text().split()
    assert {"SF:main.ing", "DA:44,2", "BRDA:44,0,0,1", "BRDA:46,0,1,1", "BRF:10", "BRH:8"} <= set(
        records
    )


@needs("genhtml")
def test_genhtml_reads_the_tracefile(run):
    make_project(Path("p"), "harbour")
    run("p", lcov=Path("lcov.info"))
    result = command("genhtml", "--branch-coverage", "lcov.info", "-o", "html")
    assert (result.returncode, result.stderr, "8 of 10 branches" in result.stdout) == (0, "", True)


def test_a_span_cannot_show_a_file_outside_the_project(run, monkeypatch):
    make_project(Path("p"), "logbook")
    monkeypatch.setenv("PATH", str(SCRIPTS))
    Path("secret.ing").write_text("secret " * 1000)
    edit("p/target/ingot/Logbook.ir.json", '"main.ing"', '"../secret.ing"')
    output = run("p", coverage=True, no_build=True)[1]
    assert "node `n4` of samples.logbook.Logbook: the check never fails" in output
    assert "secret" not in output


def test_junit_has_each_outcome_and_only_what_jenkins_allows(run):
    folder = make_project(Path(), "logbook") / "tests/cassettes"
    (folder / "a<&.json").write_text(EXAMPLE.read_text().replace("tides", "\\u001b]]>"))
    (folder / "b.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert run(junit=Path("out/junit.xml"), fail_under=100)[0] == 2
    root = ElementTree.parse("out/junit.xml").getroot()
    assert root.attrib.items() >= {"tests": "4", "failures": "2", "errors": "1"}.items()
    outcomes = {case.get("name"): [part.tag for part in case] for case in root.iter("testcase")}
    assert outcomes == {"a<&": ["failure"], "b": ["error"], "example": [], "coverage": ["failure"]}
    assert "git lfs pull" in root.find(".//error").text


def test_many_processes_give_the_same_report_as_one(run):
    folder = make_project(Path(), "harbour") / "tests/cassettes"
    for number in range(6):
        text = EXAMPLE.read_text().replace("06:10", "06:10" if number % 2 else "noon")
        (folder / f"{number}.json").write_text(text + " " * pool._BYTES_FOR_A_PROCESS)
    # As on Windows and macOS, where all that a process needs must be sent to it.
    spawning = "import multiprocessing as m, ingot_ref.__main__ as i; m.set_start_method('spawn')"
    many = command(sys.executable, "-c", f"{spawning}; i.main()", "test", "--json", "--coverage")
    for path in folder.iterdir():
        path.write_text(path.read_text().strip())
    assert run(as_json=True, coverage=True)[1].startswith(many.stdout)
    assert "4 passed, 3 failed" in many.stderr


def test_run_takes_a_project_and_an_agent_and_names_the_line_of_a_failure(run):
    make_project(Path("p"), "harbour")
    replay = "--cassette", "p" / EXAMPLE, "--events", "quiet"
    whole = ingot_ref("run", "p", *replay, "--yes")
    assert whole.stdout == (SAMPLES / "harbour/bulletin.txt").read_text() + "\n"
    stale = ingot_ref("run", "p", *replay, "--agent", "Headline", "-i", "rows=[]")
    assert (stale.returncode, "at p/main.ing:18: emit line" in stale.stderr) == (1, True)
    assert "it has: `samples.harbour.Bulletin`" in ingot_ref("run", "p", "--agent", "X").stderr
    live = {**os.environ, "OPENAI_API_KEY": "x", "INGOT_OPENAI_BASE_URL": "http://127.0.0.1:9"}
    assert "`ports` is missing" in ingot_ref("run", cwd="p", env=live).stderr


def test_a_stored_report_opens():
    path = ROOT / "tests/stored/0.2.0/project-report.json"
    report = files.read_json(path, results.ProjectReport)
    assert [r.failure and r.failure.cause for r in report.results] == ["run", None, "stale"]


@needs("ingot")
def test_the_cassettes_of_an_entry_in_a_subfolder_are_beside_it_or_else_at_the_root(run):
    make_project(Path(), "logbook", f'[build]\nentry = "src/main.ing"\nout-dir = "o"\n{PRICE}')
    Path("src").mkdir()
    Path("main.ing").rename("src/main.ing")
    assert "`cost` limit" in run("src/main.ing")[1]
    Path("tests").rename("src/tests")
    EXAMPLE.parent.mkdir(parents=True)
    assert (run()[0], command("ingot", "test").returncode) == (1, 1)


@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("/// Reaches", "//\n//\n/// Reaches")])
def test_a_build_of_other_bytes_than_the_source_shows_no_line(run, monkeypatch, old, new):
    make_project(Path(), "harbour")
    monkeypatch.setenv("PATH", str(SCRIPTS))
    Path("main.ing").write_bytes(Path("main.ing").read_text().replace(old, new).encode())
    output = run(coverage=True, no_build=True)[1]
    assert "of samples.harbour.Bulletin: the check never fails" in output
    assert "main.ing:" not in output
