"""A baseline that lists a case which has since become advice does not turn a user's CI red."""

from preloaded import conform

from seeded_faults.backend import command


def test_an_entry_for_a_case_that_is_now_advice_passes_and_an_update_drops_it(tmp_path):
    baseline = tmp_path / "known.toml"
    baseline.write_text('[failures]\n"fan-out/unknown-mode" = "any mode is a map"\n')
    run = "--backend", command("last-step-refused"), "--case", "fan-out/unknown-mode"
    assert conform(*run, "--baseline", baseline).returncode == 0
    conform(*run, "--baseline", baseline, "--update-baseline")
    assert "unknown-mode" not in baseline.read_text()
