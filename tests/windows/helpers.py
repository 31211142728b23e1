import subprocess
import sys
import time

import psutil
from support import command

LOGBOOK = r"logbook\Logbook.ir.json", r"logbook\cassette.json"
REPLAY = "run", LOGBOOK[0], "--cassette", LOGBOOK[1]


def succeeds(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def typed(line):
    """Run `line` as if it were typed in cmd.exe."""
    options = {"capture_output": True, "encoding": "utf-8", "errors": "replace", "timeout": 120}
    return subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, **options)


def python(*argv, **options):
    return command(sys.executable, *argv, **options)


def eventually(condition):
    until = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.05)


def has_ended(process):
    try:
        process.wait(30)
    except psutil.TimeoutExpired:
        process.kill()
        return False
    return True
