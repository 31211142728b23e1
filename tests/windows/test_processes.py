"""Interrupted and killed runs, and what their children do."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from ref.agents import write
from ref.live import MANY, items, values
from ref.servers import STALL, Response, openai, refusal
from support import conform, ingot_ref
from windows.helpers import eventually, has_ended

# As Windows delivers Ctrl-C: on a thread of its own, without waking the main one.
WITH_CTRL_C = """
import os, signal, threading, time
def press():
    while not os.path.exists("press"):
        time.sleep(0.05)
    time.sleep(0.5)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=press, daemon=True).start()
from {}.__main__ import main
main()
"""
# Its child has lost its parent and its environment, so that only a job object still holds it.
LEAVES_A_CHILD = """
import os, subprocess, sys, time
if "--between" in sys.argv:
    bare = {"SYSTEMROOT": os.environ["SYSTEMROOT"]}
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], env=bare)
    open(f"{child.pid}.pid", "w").close()
else:
    subprocess.run([sys.executable, __file__, "--between"])
    while not os.path.exists("go"):
        time.sleep(0.05)
"""


def start(package, *argv):
    return subprocess.Popen(
        [sys.executable, "-c", WITH_CTRL_C.format(package), *argv], stdin=subprocess.DEVNULL
    )


def start_recording(live, at_once, second):
    live.reply = lambda prompt: openai("paid for") if prompt == "0" else second
    write("ingot.toml", f"[model]\nmax-concurrency = {at_once}\n")
    write("Many.ir.json", MANY)
    run = start("ingot_ref", "run", "Many.ir.json", *items(2), "--record", "tape.json")
    eventually(lambda: any(b"paid for" in path.read_bytes() for path in Path().glob("*.journal")))
    eventually(lambda: len(live.received) > 1)
    return run


@pytest.mark.parametrize(
    ("at_once", "second"),
    [(1, Response([STALL])), (2, Response([STALL])), (1, refusal(429, "", {"retry-after": "50"}))],
)
def test_ctrl_c_ends_a_model_call_and_keeps_the_answers(live, at_once, second):
    run = start_recording(live, at_once, second)
    write("press", "")
    try:
        assert run.wait(30) == 130
    finally:
        run.kill()
    (cassette,) = Path().glob("tape.json*")
    assert values(cassette)[0] == "paid for"


def test_a_journal_is_recovered_only_once_its_run_is_gone(live):
    run = start_recording(live, 1, Response([STALL]))
    assert "interrupted" not in ingot_ref("runs", "list").stderr
    run.kill()
    run.wait()
    assert "an interrupted run left" in ingot_ref("runs", "list").stderr
    assert values("tape.json") == ["paid for"]


@pytest.mark.parametrize("end", ["go", "press", "kill"])
def test_what_a_backend_started_ends(end, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    write("backend.py", LEAVES_A_CHILD)
    runner = start("ingot_conform", "--backend", "python backend.py", "--case", "models/prose")
    eventually(lambda: any(Path().glob("*.pid")))
    child = psutil.Process(int(next(Path().glob("*.pid")).stem))
    if end == "kill":
        runner.kill()
    else:
        write(end, "")
    assert runner.wait(60) == (130 if end == "press" else 1)
    assert has_ended(child)
    eventually(lambda: not any(scratch.iterdir()))


@pytest.mark.parametrize(
    ("code", "verdict"),
    [("time.sleep(300)", "timeout"), ("os._exit(0xC0000005 - 2**32)", "crash")],
)
def test_a_backend_that_hangs_or_crashes(code, verdict):
    write("backend.py", f"import os, time; {code}")
    timeout = "1" if verdict == "timeout" else "60"
    flags = "--case", "models/prose", "--timeout", timeout, "--json"
    (case,) = json.loads(conform("--backend", "python backend.py", *flags).stdout)["cases"]
    assert case["verdict"] == verdict
