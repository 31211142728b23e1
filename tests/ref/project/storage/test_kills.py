import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ref.agents import LOGBOOK, LOGBOOK_IR, STORE, read_json, write
from ref.live import MANY, items, record_many, values
from ref.servers import STALL, openai
from support import ROOT, command, ingot_ref

from ingot_ref import IngotError, Replay, RunOptions, Usage, events, load_cassette, load_ir
from ingot_ref.cli.interrupts import Interrupts
from ingot_ref.formats.journal import load_journal
from ingot_ref.project.storage.recovery import recover

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

STORED = ROOT / "tests/stored/0.2.0"


def test_a_kill_at_any_point_loses_no_answer_no_cassette_and_no_memory():
    earlier = write("template/tape.json", (LOGBOOK / "cassette.json").read_text()).read_bytes()
    write(Path("template", STORE), (LOGBOOK / "memory.json").read_text())
    argv = "run", LOGBOOK_IR, "-i", "topic=fog", "--record", "tape.json", "--events", "quiet"
    killer = Path(__file__).with_name("killed_runs.py")
    command(sys.executable, killer, "template", 13, 60, *argv, "--no-history", check=True)

    paid, seen = [4, "paid for n6", "paid for n10"], set()
    for folder in Path().glob("killed-*"):
        said = []
        recover(folder / "target/ingot", said.append)
        assert not list(folder.glob("*.journal")) or not (folder / "asked").exists(), folder
        tapes = [p for p in folder.glob("tape.json*") if p.suffix != ".journal"]
        new = [path for path in tapes if path.read_bytes() != earlier]
        kept = max(map(values, new), key=len, default=[])
        asked = len((folder / "asked").read_text()) if (folder / "asked").exists() else 0
        assert kept == paid[: len(kept)], folder
        assert len(kept) >= asked - 1, folder  # The last answer may not have arrived.
        assert (folder / "tape.json").read_bytes() == earlier or values(
            folder / "tape.json"
        ) == paid
        assert all(str(path) in "".join(said) for path in new if path.name != "tape.json"), folder

        memory = read_json(folder / STORE)["fields"]
        assert memory in ({"last": "tides", "visits": 1}, {"last": "fog", "visits": 2}), folder
        assert memory["visits"] == 1 or kept == paid, folder
        seen.add((len(kept), memory["visits"]))
    assert seen == {(0, 1), (1, 1), (2, 1), (3, 1), (3, 2)}


def test_a_snapshot_that_outlives_a_kill_resumes_with_the_memory_of_its_first_half():
    write(Path("template", STORE), (LOGBOOK / "memory.json").read_text())
    argv = "run", LOGBOOK_IR, "--events", "quiet", "--no-history"
    stop = "-i", "topic=fog", "--stop-at", "drafted", "--snapshot", "half.json"
    killer = Path(__file__).with_name("killed_runs.py")
    command(sys.executable, killer, "template", 13, 60, *argv, *stop, check=True)

    stopped = [path.parent for path in Path().glob("killed-*/half.json")]
    folder = next(f for f in stopped if read_json(f / STORE)["fields"]["visits"] == 1)
    shutil.rmtree("killed-0")
    command(sys.executable, killer, folder, 0, 0, *argv, "--resume", "half.json", check=True)
    assert read_json("killed-0" / STORE)["fields"] == {"last": "fog", "visits": 2}
    assert not list(Path("killed-0").rglob("*.pending"))


def test_a_signal_after_the_last_event_waits_until_the_files_are_written(monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    interrupts, now = Interrupts(), time.monotonic()
    interrupts.emit(events.RunStarted("Agent", "paid"))
    interrupts.emit(events.RunFinished(0, Usage(0, 0)))
    monkeypatch.setattr(time, "monotonic", lambda: now)
    now += 60  # A tool server is slow to close.
    handlers[signal.SIGTERM](signal.SIGTERM, None)
    interrupts.files_are_written()
    now += 60  # Nobody reads its output.
    with pytest.raises(KeyboardInterrupt):
        handlers[signal.SIGTERM](signal.SIGTERM, None)


@pytest.mark.parametrize("signals", ["HUP", "KILL", "INT INT"])
def test_answers_that_came_out_of_order_outlive_a_signal_in_element_order(live, signals):
    live.reply = lambda prompt: STALL if prompt == "2" else openai(f"paid {prompt}")
    argv = ["ingot-ref", "run", write("Many.ir.json", MANY), *items(6), "--record", "tape.json"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        while sum(path.read_bytes().count(b"paid") for path in Path().glob("*.journal")) < 5:
            assert process.poll() is None
            time.sleep(0.02)
        recover(Path("target/ingot"), pytest.fail)  # A run that is going on keeps its journal.
        for name in signals.split():
            process.send_signal(signal.Signals[f"SIG{name}"])
        said = process.communicate(timeout=60)[1]
    if signals == "KILL":
        said = ingot_ref("runs", "list").stderr
    assert ("5 model calls" in said, "tape.json" in said) == (True, True)
    assert "Traceback" not in said
    assert values("tape.json") == ["paid 0", "paid 1", "paid 3", "paid 4", "paid 5"]
    assert not [*Path().glob("*.journal"), *Path("target/ingot/recordings").iterdir()]


def test_a_disk_that_fills_stops_the_spending_and_keeps_every_answer(live, monkeypatch):
    import resource

    live.reply = lambda prompt: openai(f"paid {prompt} " + "." * 300)
    write("ingot.toml", "[model]\nmax-concurrency = 1\n")
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    full = record_many(
        40, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000,) * 2)
    )
    [journal] = Path().glob("*.journal")
    assert (full.returncode, f"are in {journal}" in full.stderr) == (2, True)
    assert len(live.received) == 4
    replayed = ingot_ref("run", "Many.ir.json", "--cassette", journal)
    assert replayed.stderr.count("answered with") == 3
    assert "got no further, because it was interrupted" in replayed.stderr


def test_a_stored_journal_is_recovered_by_the_command_that_names_its_cassette():
    shutil.copy(STORED / "tape.json.0123abcd.journal", ".")
    result = ingot_ref("run", LOGBOOK_IR, "--cassette", "tape.json", "--stop-at", "drafted")
    assert (result.returncode, "left 2 model calls" in result.stderr) == (0, True)
    assert load_cassette("tape.json") == load_cassette(STORED / "unfinished-cassette.json")


def test_only_a_journals_last_line_may_be_broken():
    first, *rows = (STORED / "tape.json.0123abcd.journal").read_text().splitlines(keepends=True)
    torn = load_journal(write("torn.journal", first + rows[0] + rows[1][:40]))
    with pytest.raises(IngotError, match="because it was interrupted"):
        Replay(torn).run(load_ir(LOGBOOK_IR), options=RunOptions(inputs=torn.inputs))
    assert torn.counts == (1, 0, 0)
    with pytest.raises(IngotError, match=r"bad\.journal: line 2"):
        load_journal(write("bad.journal", first + rows[0][:40] + "\n" + rows[1]))
