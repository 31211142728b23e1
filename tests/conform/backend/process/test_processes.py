"""Backends that crash, hang, flood, pry or leave things behind."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import SCRIPTS, command, conform

from ingot_conform.backend import Backend
from ingot_conform.trial import try_case

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these backends use POSIX calls")


def spawn_sleeper(pid_file, options=""):
    return f"""
    import subprocess
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"], {options})
    with open({str(pid_file)!r}, "a") as file: print(child.pid, os.getpid(), file=file)
    """


def survivors(pid_file):
    pids = [int(pid) for pid in pid_file.read_text().split()]
    assert pids
    deadline = time.monotonic() + 30  # A killed process takes a moment to go.
    while (alive := list(filter(is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def verdicts_of_a_worker(bench, cases, fault, gate_hangs):
    """Only the case that hangs has a short timeout, so a busy machine changes no verdict."""
    verdicts = []
    with Backend(bench.backend(fault), worker=True) as backend:
        for case in cases:
            backend.timeout = 0.2 if gate_hangs and case.name == "gate" else 60
            verdicts.append(try_case(backend, case).verdict)
    return verdicts


def test_the_right_events_and_then_a_signal_is_a_crash_and_not_a_refusal(bench):
    result = bench.judge("check", "flush(); import signal; os.kill(os.getpid(), signal.SIGSEGV)")
    assert result["verdict"] == "crash"
    assert "SIGSEGV" in result["findings"][0]


def test_a_crash_behind_a_shell_script_is_still_a_crash(bench):
    inner = bench.backend("flush(); os.abort()")
    wrapper = shlex.join(["sh", "-c", f'{inner} "$0"; exit $?'])
    result = conform("--suite", bench.suite, "--case", "check", "--backend", wrapper)
    assert (result.returncode, "CRASH check" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    "hang", ["flush(); time.sleep(60)", "flush(); os.close(2); time.sleep(60)"]
)
def test_a_hang_is_a_timeout_that_names_the_flag(bench, hang):
    result = bench.judge("check", hang, "--timeout", "0.3")
    assert result["verdict"] == "timeout"
    assert "--timeout" in result["findings"][0]


def test_standard_input_is_empty(bench):
    backend = bench.backend("assert sys.stdin.read() == ''")
    flags = "--suite", bench.suite, "--case", "note", "--backend", backend
    assert "1 case: 1 passed" in conform(*flags, input="meant for the runner").stdout


@pytest.mark.parametrize(
    "options",
    ["", "start_new_session=True", "start_new_session=True, stderr=subprocess.DEVNULL", "env={}"],
    ids=["holds-the-pipe", "own-session", "a-daemon", "own-environment"],
)
def test_a_child_that_stays_neither_delays_the_case_nor_outlives_it(bench, options):
    pids = bench.folder / "pids"
    result = bench.judge("note", spawn_sleeper(pids, options), "--timeout", "20")
    assert result["verdict"] == "pass"
    assert survivors(pids) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize("mode", [[], ["--worker"]], ids=["process", "worker"])
def test_interrupting_the_runner_ends_every_process(bench, number, mode):
    pids, scratch = bench.folder / "pids", bench.folder / "scratch"
    scratch.mkdir()
    hangs = spawn_sleeper(pids, "start_new_session=True") + "time.sleep(60)"
    backend = bench.backend('\n    if case == "probe": flush(); return 0' + hangs)
    argv = [SCRIPTS / "ingot-conform", "--suite", bench.suite, "--backend", backend, "-j2", *mode]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, env=environment) as runner:
        while not (pids.exists() and len(pids.read_text().split()) == 4):
            assert runner.poll() is None
            time.sleep(0.02)
        runner.send_signal(number)
        assert runner.communicate(timeout=60)[1] == "interrupted\n"
    assert runner.returncode == 128 + number
    assert survivors(pids) == []
    assert list(scratch.iterdir()) == []


FLOODS = {
    "log-lines": 'while True: stderr.write(b"a line of a log\\n" * 70_000)',
    "one-line": 'while True: stderr.write(b"x" * 2**20)',
    "events": "while True: stderr.write(lines[1] * 20_000)",
    "endless-artifact": 'open(out + "/note.md", "wb").truncate(2**31); time.sleep(60)',
    "many-files": 'for n in range(20_000): open(f"{out}/{n}", "w")\ntime.sleep(60)',
    "huge-artifact": 'flush(); os.truncate(out + "/note.md", 2**30)',
}
PEAK_MEMORY = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:]).returncode
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.parametrize("flood", FLOODS.values(), ids=FLOODS)
def test_a_flood_fails_before_the_timeout_and_in_bounded_memory(bench, flood):
    flags = ["--suite", bench.suite, "--case", "note", "--backend", bench.backend(flood)]
    output = command(sys.executable, "-c", PEAK_MEMORY, SCRIPTS / "ingot-conform", *flags).stdout
    code, kilobytes = map(int, output.split()[-2:])
    assert (code, "timed out" in output) == (1, False)
    assert kilobytes < 150_000
    assert len(output) < 10_000


def test_a_backend_can_neither_damage_the_suite_nor_find_the_goldens(bench):
    def contents():
        return {path: path.read_bytes() for path in bench.suite.rglob("*") if path.is_file()}

    before = contents()
    pry = """
    folder = os.path.dirname(path)
    assert "suite" not in json.dumps(request) and case not in os.path.basename(folder)
    nearby = [name for _, _, names in os.walk(os.path.dirname(folder)) for name in names]
    assert "events.jsonl" not in nearby and "case.toml" not in nearby
    for name in "artifact", "cassette":
        open(request[name], "w").write("ruined")
    """
    assert set(bench.verdicts(pry).values()) == {"pass"}
    assert contents() == before


def test_each_case_starts_clean_and_nothing_is_deleted_through_a_link(bench):
    elsewhere = bench.folder / "elsewhere"
    elsewhere.mkdir()
    meddle = f"""
    assert os.listdir(out) == [] and "litter" not in os.listdir(os.path.dirname(path))
    open(os.path.dirname(path) + "/litter", "w")
    if case == "data": os.rmdir(out); os.symlink({str(elsewhere)!r}, out)
    """
    assert set(bench.verdicts(meddle, "--jobs", "1").values()) == {"pass"}
    assert [path.name for path in elsewhere.iterdir()] == ["data.json"]


def test_model_keys_are_withheld_and_the_rest_of_the_environment_passes(bench):
    keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"]
    environment = {**os.environ, **dict.fromkeys([*keys, "LOCAL"], "sk-test"), "MY_SETTING": "on"}
    provider = 'name="a"\nkind="openai"\nbase-url="http://127.0.0.1:1"\napi-key-env="LOCAL"'
    (bench.folder / "ingot.toml").write_text(f"[[model.provider]]\n{provider}")
    check = 'assert "sk-test" not in os.environ.values() and os.environ["MY_SETTING"] == "on"'
    assert bench.judge("note", check, env=environment, cwd=bench.folder)["verdict"] == "pass"


def test_the_command_takes_quotes_relative_paths_spaces_and_non_ascii(bench):
    home = bench.folder / "my çalışma"
    (home / "tmp ü").mkdir(parents=True)
    script = home / "run it.sh"
    script.write_text(f'#!/bin/sh\n[ "$1" = "two words" ] && exec {bench.backend()} "$2"\n')
    script.chmod(0o755)
    bench.suite.rename(home / "süite 1")
    flags = ["--suite", "süite 1", "--backend", "'./run it.sh' \"two words\""]
    result = conform(*flags, cwd=home, env={**os.environ, "TMPDIR": str(home / "tmp ü")})
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_worker_gets_the_same_report_as_a_process_for_each_case(bench):
    fault = """
    if case == "data": code = 3
    if case == "loop": del lines[7]
    if case == "note": files.clear(); lines.append(b"a warning\\n")
    """

    def results(*flags):
        return [{**case, "rerun": None} for case in bench.report(fault, *flags)["cases"]]

    assert results("--worker", "--jobs", "1") == results("--jobs", "4")
    assert [case["verdict"] for case in results()].count("fail") == 3


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("os.abort()", "crash"), ("flush(); os._exit(1)", "crash"), ("time.sleep(60)", "timeout")],
)
def test_a_worker_that_dies_or_hangs_costs_one_case_and_is_restarted(
    bench, small_cases, fault, verdict
):
    log = bench.folder / "pids"
    fault = f'print(os.getpid(), file=open({str(log)!r}, "a"))\nif case == "gate": {fault}'
    verdicts = verdicts_of_a_worker(bench, small_cases, fault, gate_hangs=verdict == "timeout")
    assert verdicts == ["pass", "pass", "pass", verdict, "pass", "pass"]
    assert len(set(log.read_text().split())) == 2
    assert survivors(log) == []


def test_a_worker_that_reports_its_runtimes_signal_has_crashed(bench):
    assert bench.judge("check", "code = 139", "--worker")["verdict"] == "crash"


def test_a_worker_may_retire_between_requests(bench):
    retire = r"""lines.append(b'{"done":%d}\n' % code); flush(); time.sleep(0.05); os._exit(0)"""
    retire = "events = lines[:]; lines.clear(); flush(); lines += events\n" + retire
    assert set(bench.verdicts(retire, "--worker", "-j1").values()) == {"pass"}


def test_a_hung_backends_child_is_ended_even_with_no_session_or_environment(bench, small_cases):
    pids = bench.folder / "pids"
    hang = spawn_sleeper(pids, "start_new_session=True, env={}")
    hang += "if case == 'gate': time.sleep(60)"
    cases = small_cases[2:4]  # The first makes sure that there is a child before the hang.
    assert verdicts_of_a_worker(bench, cases, hang, gate_hangs=True) == ["pass", "timeout"]
    assert survivors(pids) == []


def test_cases_run_at_once_and_are_reported_in_order(bench):
    # The first case cannot end until the last has begun.
    flag = str(bench.folder / "flag")
    fault = f"""
    if case == "refused": open({flag!r}, "w")
    while case == "check" and not os.path.exists({flag!r}): time.sleep(0.01)
    """
    verdicts = bench.verdicts(fault, "--jobs", "2")
    assert (list(verdicts), set(verdicts.values())) == (sorted(verdicts), {"pass"})


def test_a_terminal_gets_a_progress_bar(bench):
    import pty

    ours, theirs = pty.openpty()
    options = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": theirs}
    flags = "--suite", bench.suite, "--backend", bench.backend()
    conform(*flags, env={**os.environ, "TERM": "xterm"}, **options)
    os.close(theirs)
    assert b"6/6" in os.read(ours, 65536)
    os.close(ours)


@pytest.mark.parametrize("flags", [[], ["--worker"]], ids=["one-request", "worker"])
def test_a_runner_that_is_killed_outright_leaves_no_backend_and_no_files(bench, flags):
    pids, scratch = bench.folder / "pids", bench.folder / "scratch"
    scratch.mkdir()
    hang = spawn_sleeper(pids, "start_new_session=True, env={}") + "time.sleep(60)"
    backend = f"env -i {bench.backend(hang)}"
    argv = SCRIPTS / "ingot-conform", "--suite", bench.suite, "--case", "note", "--backend", backend
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen([*argv, *flags], env=environment, start_new_session=True) as runner:
        while runner.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.02)
        with pids.open("a") as file:  # The watchdog too, which ends once its work is done.
            print(*(child.pid for child in psutil.Process(runner.pid).children()), file=file)
        os.killpg(runner.pid, signal.SIGKILL)
    assert survivors(pids) == []
    assert list(scratch.iterdir()) == []


def test_runners_that_share_a_folder_to_keep_runs_in_take_turns(bench):
    kept = bench.folder / "kept"
    argv = SCRIPTS / "ingot-conform", "--suite", bench.suite, "--backend", "false", "--keep", kept
    runners = [subprocess.Popen(argv) for _ in range(3)]
    assert [runner.wait() for runner in runners] == [1, 1, 1]
    assert len({tuple(sorted(os.listdir(case))) for case in kept.iterdir()}) == 1


def test_keeping_does_not_write_through_a_link_that_the_backend_left(bench):
    (mine := bench.folder / "mine").write_text("mine")
    fault = f"os.unlink(path); os.symlink({str(mine)!r}, path)"
    bench.judge("note", fault, "--keep", bench.folder / "kept")
    assert mine.read_text() == "mine"
