"""Where reports are written, and what they never replace."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from preloaded import conform
from support import SCRIPTS, command

FORMS = ("report", "junit", "markdown", "html")
ALL = [word for form in FORMS for word in (f"--{form}", f"out/{form}")]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs /dev and symbolic links")


@pytest.fixture
def refusal(desk, suite):
    """Run a backend with some flags, and give the error that comes before it is ever started."""
    (desk.folder / "backend.py").write_text("open('started', 'w')")

    def run(*flags):
        backend = "--backend", f'"{sys.executable}" backend.py'
        finished = conform("--suite", suite, *backend, *flags, cwd=desk.folder)
        assert finished.returncode == 2 and not (desk.folder / "started").exists()
        return finished.stderr

    return run


def test_a_run_writes_every_form_and_a_later_one_replaces_them(desk, suite):
    assert conform("--suite", suite, "--label", "first", *ALL, cwd=desk.folder).returncode == 0
    written = {form: desk.read(f"out/{form}") for form in FORMS}
    assert all("first" in text for text in written.values())
    (desk.folder / "copy.json").write_text(written["report"])
    assert desk.report("second=copy.json", *ALL).returncode == 0
    for form in FORMS:
        relabelled = desk.read(f"out/{form}")
        assert relabelled != written[form]
        assert relabelled.replace("second", "first") == written[form].replace("second", "first")


@pytest.mark.parametrize("form", FORMS)
def test_a_file_of_another_kind_is_left_alone(desk, refusal, form):
    precious = desk.folder / "precious"
    precious.write_text('{"contract": "0.1", "cases": [')
    assert "precious exists and is not" in refusal(f"--{form}", "precious")
    assert precious.read_text() == '{"contract": "0.1", "cases": ['


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--html", "backend.py/deep/page.html"], "backend.py/deep/page.html: "),
        (["--html", "."], "is not the name of a file"),
        (["--markdown", ""], "is not the name of a file"),
        (["--junit", "x", "--html", "./x"], "which is where --junit goes"),
        (["--json", "--junit", "-"], "which is where --json goes"),
        (["--report", "new", "--baseline", "new", "--update-baseline"], "which is an input"),
    ],
)
def test_a_target_that_cannot_be_written_is_found_before_the_run(refusal, flags, message):
    assert message in refusal(*flags)


@posix
def test_an_input_is_not_overwritten_under_any_name(desk):
    before = desk.read(desk.save("shard.json", desk.result("a")))
    (desk.folder / "link.json").symlink_to("shard.json")
    refused = desk.report("label=shard.json", "--report", "link.json")
    assert refused.returncode == 2 and "which is an input" in refused.stderr
    assert desk.read("shard.json") == before


@posix
def test_a_link_stays_a_link_and_an_empty_file_is_filled(desk):
    (desk.folder / "empty").touch()
    (desk.folder / "view.junit").symlink_to("empty")
    assert desk.view("junit", desk.mixed()[1]) == desk.read("empty") != ""


@posix
def test_a_form_sent_to_stdout_has_it_to_itself(desk):
    source = desk.mixed()[1]
    piped = desk.report(source, "--junit", "-", "--html", os.devnull, "--report", os.devnull)
    assert ElementTree.fromstring(piped.stdout.encode()).get("tests") == "7"
    assert "7 cases: 7 passed" in piped.stderr
    with open(desk.folder / "log", "a") as log:
        print("earlier", file=log, flush=True)
        streams = {"capture_output": False, "stdout": log, "stderr": subprocess.DEVNULL}
        argv = SCRIPTS / "ingot-conform", "report", source, "--junit", "/dev/stdout"
        command(*argv, cwd=desk.folder, **streams)
    assert desk.read("log") == f"earlier\n{piped.stdout}"


def test_no_view_is_loaded_unless_it_is_asked_for(suite):
    flags = "-X", "importtime", "-m", "ingot_conform", "--suite", suite
    imports = command(sys.executable, *flags).stderr
    assert "ingot_conform.cli.outputs" in imports
    assert not any(
        name in imports for name in ("jinja2", "xml.etree", "ingot_conform.report.matrix")
    )
