"""A case that the kit drops does not turn a user's CI red."""

from preloaded import conform
from support import ROOT

from ingot_conform.suite.selection import RETIRED, find_cases
from seeded_faults.backend import command


def test_an_entry_for_a_retired_case_passes_and_an_update_drops_it(tmp_path):
    baseline = tmp_path / "known.toml"
    baseline.write_text('[failures]\n"fan-out/unknown-mode" = "any mode is a map"\n')
    run = "--backend", command("last-step-refused"), "--case", "models/prose"
    assert conform(*run, "--baseline", baseline).returncode == 0
    conform(*run, "--baseline", baseline, "--update-baseline")
    assert "unknown-mode" not in baseline.read_text()


def test_asking_for_a_retired_case_gives_the_flags_that_run_it():
    refused = conform("--case", "cassettes/float-is-served-exactly")
    assert (refused.returncode, "has left the corpus" in refused.stderr) == (2, True)
    flags = refused.stderr.partition("run it with ")[2].split()
    assert "1 case: 1 passed" in conform(*flags, cwd=ROOT).stdout
    kept = {entry.name for entry in find_cases(ROOT / "conformance/unspecified")}
    assert {name.rpartition("/")[2] for name in RETIRED} <= kept
