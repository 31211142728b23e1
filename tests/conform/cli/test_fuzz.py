"""`ingot-conform fuzz`, against real backends."""

import json
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from preloaded import conform
from support import SCRIPTS, needs

from contrary import choices
from contrary.backend import SIDES
from contrary.backend import command as contrary
from seeded_faults.backend import command as faulty

posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


def fuzz(*argv, programs=60):
    limits = "--seconds", 100, "--timeout", 60  # So that a busy machine changes no finding.
    return conform("fuzz", "--seed", 1, "--programs", programs, "-j1", *limits, *argv)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def needs_of(result):
    return re.findall(r"It needs (.*)\.", result.stdout)


def test_the_reference_has_no_findings():
    result = conform("fuzz", "--seed", 1, "--programs", 60, "-j2")
    assert result.returncode == 0
    assert re.search(r"^60 programs in .* no findings$", result.stdout, re.MULTILINE)
    assert "kept: yes (in 60 programs)\nBytes are Ingot's: yes (in 60 programs)\n" in result.stdout


@pytest.mark.parametrize(("sides", "compare"), [(choices.SIDES, "bytes"), (SIDES, "spec")])
def test_a_contrary_runtime_has_no_findings(sides, compare):
    backend = contrary(*(side for side in sides if side != "self-calls"))
    result = fuzz("--backend", backend, "--worker", "--compare", compare, programs=150)
    assert result.returncode == 0, result.stdout
    assert "Specs kept: yes" in result.stdout
    assert ("Bytes are Ingot's: no (" in result.stdout) == (compare == "spec")


@needs("ingot")
def test_ingots_own_adapter_has_findings_unless_its_faults_are_avoided():
    own = "--backend", "ingot conform --adapter"
    result = fuzz(*own, "--avoid-ingot-faults", programs=100)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert re.search("type (optional|union)", str(needs_of(fuzz(*own, programs=40))))


def test_a_finding_is_small_and_is_saved_as_a_case_that_only_the_faulty_backend_fails(tmp_path):
    backend = faulty("length-in-utf16-units")
    result = fuzz("--backend", backend, "--worker", "--save", tmp_path, programs=150)
    assert result.returncode == 1
    (case,) = (tmp_path / "cases").iterdir()
    assert {"op len", "given astral"} <= set(needs_of(result)[0].split("; "))
    assert len(json.loads((case / "agent.ir.json").read_bytes())["nodes"]) == 1
    rerun = shlex.split(re.search(r"rerun: (.*)", result.stdout)[1])
    assert conform(*rerun[1:]).returncode == 1
    assert conform("--suite", tmp_path).returncode == 0
    assert conform("validate", tmp_path).returncode == 0


def test_a_shallow_fault_hides_none_and_two_that_spoil_a_digest_stay_apart():
    faults = ("tool-named-without-transport", "system-prompt-not-hashed", "context-sorted")
    result = fuzz("--backend", faulty(*faults), "--worker", "-j2", programs=100)
    assert sorted(needs_of(result)) == [
        "hashed argument name; llm.call; several arguments",
        "llm.call; name system",
        "tool.call",
    ]


def test_a_fault_that_shows_in_many_ways_is_one_finding():
    result = fuzz("--backend", faulty("last-step-refused"), "--worker", "-j2", programs=120)
    assert len(needs_of(result)) == 1, result.stdout


def test_a_hang_is_shrunk_too():
    # A shell starts so fast that a busy machine does not turn its answer into a timeout.
    script = """grep -q '"maxIterations": *0,' "${1%/*}/agent.ir.json" && exec sleep 600
    echo '{"event":"runFinished"}' >&2"""
    backend = shlex.join(["sh", "-c", script, "sh"])
    # Each smaller program that still hangs costs a timeout. This seed's first one is small.
    result = fuzz("--backend", backend, "--timeout", 0.4, "--seed", 228, programs=1)
    assert needs_of(result) == ["a bound of 0; loop"]
    assert "did not end within 0.4 seconds" in result.stdout


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import no_such_runtime", "No module named 'no_such_runtime'"),
        ("pass", "writes no events"),
        pytest.param("import os; os.kill(os.getpid(), 9)", "SIGKILL", marks=posix),
        ("import time; time.sleep(600)", "did not end within 0.3 seconds"),
    ],
)
def test_a_backend_that_can_run_nothing_is_reported_once(code, said):
    timeout = 0.3 if "sleep" in code else 60
    result = conform("fuzz", "--backend", python(code), "--timeout", timeout, "-j1")
    assert result.returncode == 1
    assert said in result.stdout
    assert "Specs kept: no (" in result.stdout
    assert result.stdout.endswith("2 failed, 1 finding\n")


def test_no_answer_before_the_time_is_up_is_no_verdict():
    hangs = python("import time; time.sleep(600)")
    result = conform("fuzz", "--backend", hangs, "--timeout", 600, "--seconds", 0.5)
    assert result.returncode == 2
    assert "raise --seconds" in result.stderr


@pytest.mark.parametrize("argv", [("--backend", "no-such-runtime"), ("--save", __file__)])
def test_a_mistake_in_the_command_is_refused_before_any_fuzzing(argv):
    result = conform("fuzz", "--seconds", 600, *argv)
    assert result.returncode == 2
    assert argv[1] in result.stderr
    assert "Traceback" not in result.stderr


def test_a_feature_that_the_backend_declines_is_no_finding():
    backend = faulty("tool-named-without-transport")
    result = fuzz("--backend", backend, "--worker", "--unsupported", "tools")
    assert result.returncode == 0
    assert "The backend declined" in result.stdout


@posix
def test_an_interrupt_keeps_the_findings_and_ends_every_process(tmp_path):
    # One job meets the shallow fault before the hang, and so has a finding by then.
    backend = faulty("prose-gets-a-newline", "hang-on-bound-of-zero")
    argv = ["fuzz", "--backend", backend, "--worker", "--seed", "1", "-j", "1", "--timeout", "600"]
    argv = [SCRIPTS / "ingot-conform", *argv, "--seconds", "600", "--save", tmp_path]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        while not any(tmp_path.glob("cases/*/case.toml")):
            assert run.poll() is None
            time.sleep(0.05)
        family = wait_until_idle(psutil.Process(run.pid))
        saved_while_it_ran = list((tmp_path / "cases").glob("*/case.toml"))
        run.send_signal(signal.SIGINT)
        stdout, stderr = run.communicate(timeout=60)
    assert (run.returncode, stderr) == (1, "interrupted\n")
    assert "a newline added at its end" in stdout
    assert len(list((tmp_path / "cases").iterdir())) == len(saved_while_it_ran) == 1
    assert not psutil.wait_procs(family, timeout=10)[1]


def wait_until_idle(parent):
    """The job and all that it started, once they have used no time for a while."""
    before = None
    while True:
        time.sleep(0.25)
        with suppress(psutil.Error):
            family = parent.children(recursive=True)
            now = [(p.pid, p.status()) for p in family], [p.cpu_times() for p in family]
            if now == before and family[1:] and {status for _, status in now[0]} == {"sleeping"}:
                return family
            before = now
        assert parent.status() != psutil.STATUS_ZOMBIE
