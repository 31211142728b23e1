"""What both programs do with text that a terminal would obey, and names that are not UTF-8."""

import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from support import SAMPLES, SCRIPTS, command

from ingot_conform.suite import builder as b
from ingot_ref.io import jsonio

OBEYED = "\x7f\x85\x9b2J\u2028\u202e\u2066"
RUN = "ingot-ref run a.ir.json --cassette c.json"


def on_a_terminal(line, stream, folder):
    program, *words = line.split()
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | {stream: theirs}
    with subprocess.Popen([SCRIPTS / program, *words], cwd=folder, **streams):
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(2**16):
                shown += chunk
    return shown.decode()


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    document = b.agent(b.checkpoint(OBEYED), b.emit("out", [OBEYED]), name=f"a.{OBEYED}")
    (folder / "a.ir.json").write_bytes(jsonio.compact(document))
    cassette = {"cassetteVersion": "0.3", "agent": document["agent"], "interactions": []}
    (folder / "c.json").write_text(json.dumps(cassette))
    add = "add", "a.ir.json", "c.json", "--suite", "s", "--name", "a"
    assert command(SCRIPTS / "ingot-conform", *add, cwd=folder).returncode == 0
    piped = command(SCRIPTS / "ingot-ref", *RUN.split()[1:], "--events", "json", cwd=folder)
    assert OBEYED in piped.stdout and OBEYED in piped.stderr  # A pipe gets the exact bytes.
    return folder


@pytest.mark.parametrize(
    ("line", "stream"),
    [
        (f"{RUN} --no-history", "stdout"),
        (f"{RUN} --no-history --events json", "stderr"),
        ("ingot-ref runs list --json", "stdout"),
        ("ingot-conform --suite s --json", "stdout"),
        ("ingot-conform --suite s --list --json", "stdout"),
        ("ingot-conform --suite s --report -", "stdout"),
    ],
)
def test_json_on_a_terminal_is_the_same_value_with_no_raw_control(unruly, line, stream):
    shown = on_a_terminal(line, stream, unruly)
    assert shown.replace("\r\n", "").isprintable()
    value, _ = json.JSONDecoder().raw_decode(shown)
    assert OBEYED in json.dumps(value, ensure_ascii=False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_no_command_trips_on_a_name_that_is_not_utf8(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    here = tmp_path / odd
    shutil.copytree(SAMPLES / "logbook", here / odd)
    agent, cassette = "@/Logbook.ir.json", "@/cassette.json"
    views = "--report @.json --junit @.xml --markdown @.md --html @.html"

    def run(line, code=0):
        program, *words = line.replace("@", odd).split()
        result = command(SCRIPTS / program, *words, cwd=here, errors="replace")
        assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stderr
        return result

    run(f"ingot-conform add {agent} {cassette} --suite @/s --what @")
    (here / odd / "s/cases/logbook").rename(here / odd / "s/cases" / odd)
    run(f"ingot-conform --suite @/s --backend false --baseline @.toml --update-baseline {views}")
    assert "a JSON request cannot name it" in run("ingot-conform --suite @/s --keep k", 2).stderr
    run("ingot-conform report @=@.json --json --html @.html")
    assert json.loads(run("ingot-conform validate @/s @.toml --json").stdout)["valid"]
    run(f"ingot-ref run {agent} --cassette {cassette} --stop-at drafted --snapshot @.snapshot")
    run(f"ingot-ref run {agent} --cassette {cassette} --resume @.snapshot --out-dir @/out")
