"""Arguments, output, commands and file names."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from ref.agents import document, literal, ref, write
from support import SCRIPTS, conform, ingot_ref
from windows.helpers import LOGBOOK, REPLAY, succeeds, typed

from ingot_ref import IngotError
from ingot_ref.io import files, shell

WORDS = ["", "a b", "it's", 'say "a&b"', "%OS%", "100%", "a^b|c<d>", "C:\\a b\\", 'x\\"y', "(é)"]
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


def run_emitting(outputs, *flags, **fields):
    nodes = [{"kind": "artifact.emit", "output": name, "value": v} for name, v in outputs.items()]
    agent = document(*nodes, **fields) | {"outputs": dict.fromkeys(outputs, "artifact<text>")}
    path = write("Agent.ir.json", json.dumps(agent))
    return ingot_ref("run", path, *flags)


def test_no_argument_is_expanded(live):
    note = "$OS at 100%% in %OS% ~ *"
    given = {"out": ref("note", "input")}
    result = run_emitting(given, "-i", f"note={note}", inputs={"note": "string"})
    assert succeeds(result).rstrip("\n") == note
    assert "models/prose" in succeeds(conform("--list", "--case", "*"))


def test_piped_output_is_utf_8_with_lf():
    succeeds(conform("add", *LOGBOOK, "--suite", "suite", "--what", "Çeşme 海"))
    shown = conform("explain", "logbook", "--suite", "suite", encoding=None).stdout
    assert "Çeşme 海".encode() in shown
    assert b"\r" not in shown
    assert "海".encode() in conform("validate", "海.json", encoding=None).stderr


@pytest.mark.parametrize(
    ("argv", "code"), [(["ingot-ref", *REPLAY], 0), (["ingot-conform", "--list"], 1)]
)
def test_a_reader_that_has_gone_is_no_error(argv, code):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(argv, stdout=writing, stderr=subprocess.PIPE, timeout=60)
    os.close(writing)
    assert not re.search(b"(?i)error|exception", result.stderr)
    assert result.returncode == code


def test_nul_is_no_terminal_to_ask_at():
    result = ingot_ref("run", "harbour/Bulletin.ir.json", "--cassette", "harbour/cassette.json")
    assert "there is no terminal to ask at" in result.stderr


def test_cmd_passes_on_each_quoted_word(folder):
    argv = [sys.executable, "-c", ECHO, *WORDS]
    assert json.loads(succeeds(typed(shell.join(argv)))) == WORDS
    plain = [word for word in WORDS if word.isascii()]
    Path("echo.cmd").write_bytes(shell.batch_file(sys.prefix, [*argv[:3], *plain]))
    assert json.loads(succeeds(typed(r".\echo.cmd"))) == plain


@pytest.mark.parametrize(
    "backend", [r"O'Neill\ref adapter", "O'Neill/ref.exe adapter", r'".\a b\wrapper"']
)
def test_a_backend_is_named_as_on_windows(backend):
    write("a b/wrapper.cmd", "@ingot-ref adapter %*\r\n")
    write("a b/wrapper", "#!/bin/sh\n")  # As npm leaves beside each.
    os.mkdir("O'Neill")
    shutil.copy(SCRIPTS / "ingot-ref.exe", "O'Neill/ref.exe")
    succeeds(conform("--backend", backend, "--case", "models/prose"))


def test_a_script_is_no_program():
    result = conform("--backend", "stand_in.py", "--case", "models/prose")
    assert result.returncode == 2
    assert "put its interpreter before it" in result.stderr


def test_the_printed_command_runs_the_case_again():
    write("my backend.py", "raise SystemExit(3)")
    flags = "--backend", 'python "my backend.py" 100%', "--case", "models/prose", "--json"
    (case,) = json.loads(conform(*flags).stdout)["cases"]
    assert json.loads(typed(f"{case['rerun']} --json").stdout)["cases"] == [case]


@pytest.mark.parametrize("case", ["models/prose", "live-models/list-is-asked-for-under-value"])
def test_a_kept_case_runs_again(case, tmp_path, monkeypatch):
    (tmp_path / "100% & more").mkdir()
    monkeypatch.chdir(tmp_path / "100% & more")
    succeeds(conform("--live", "--case", case, "--keep", "kept"))
    script = next(Path("kept", case).rglob("rerun.cmd"))
    again = typed(str(script))
    assert again.returncode == 0
    assert '"runFinished"' in again.stderr


@pytest.mark.parametrize("names", [["nul"], ["what?"], ["Note", "note"]])
def test_an_output_that_no_file_can_hold_is_an_error(names, live):
    result = run_emitting({name: literal(name) for name in names}, "--out-dir", "out")
    assert result.returncode != 0
    assert "rename" in result.stderr


def test_a_file_is_replaced_once_its_reader_has_done():
    path = write("store/file", "old")
    with open(path, "rb") as reader:
        with pytest.raises(IngotError, match="open in another program"):
            files.write_atomically(path, b"new")
        assert os.listdir("store") == ["file"]
        threading.Timer(0.05, reader.close).start()
        files.write_atomically(path, b"new")
    assert Path(path).read_bytes() == b"new"


def test_processes_take_turns():
    write("count", "0")
    add = """
import time
from pathlib import Path
from ingot_ref.io import locks
for _ in range(10):
    with locks.exclusive("."):
        count = int(Path("count").read_text())
        time.sleep(0.03)
        Path("count").write_text(str(count + 1))
"""
    for child in [subprocess.Popen([sys.executable, "-c", add]) for _ in range(3)]:
        assert child.wait(60) == 0
    assert Path("count").read_text() == "30"
