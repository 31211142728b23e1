"""Advice that a backend does not follow is listed, and changes nothing else."""

import json

import pytest
from msgspec.structs import replace

IGNORES = 'if case == "loop": del lines[5:]; code = 1'


@pytest.fixture
def advised(bench, small_cases):
    for case in small_cases:
        if case.name in ("loop", "gate"):
            bench.add(replace(case, manifest=replace(case.manifest, basis="advice")))
    return bench


@pytest.mark.parametrize("fault", [IGNORES, 'if case == "loop": 1 / 0'])
def test_it_changes_neither_the_exit_code_nor_the_answers(advised, fault):
    result = advised.run(fault, "--strict", "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 0
    assert [case["case"] for case in report["cases"] if case["verdict"] == "advice"] == ["loop"]
    assert (report["specsKept"]["answer"], report["sameBytes"]["answer"]) == ("yes", "yes")


def test_it_is_met_whatever_the_bytes(advised):
    assert advised.judge("loop", "swap(b'\":', b'\": ')")["verdict"] == "pass"


def test_strict_does_not_demand_its_features(advised):
    strict = "", "--case", "gate", "--strict", "--unsupported", "approvals"
    assert advised.run(*strict).returncode == 0


def test_no_baseline_lists_it_or_goes_stale_for_it(advised, tmp_path):
    baseline = tmp_path / "known.toml"
    baseline.write_text('[failures]\nloop = "listed before it became advice"\n[unsupported]\n')
    for fault in ("", IGNORES):
        assert advised.run(fault, "--case", "loop", "--baseline", baseline).returncode == 0
    advised.run(IGNORES, "--case", "loop", "--baseline", baseline, "--update-baseline")
    assert "loop" not in baseline.read_text()


def test_every_view_lists_it_apart(advised, tmp_path):
    flags = [part for form in ("html", "junit", "markdown") for part in (f"--{form}", form)]
    terminal = advised.run(IGNORES, "--case", "loop", *flags, cwd=tmp_path).stdout
    assert "fails no run:\n  loop: The loop case." in terminal and "Fix first" not in terminal
    assert "loop: The loop case." in (tmp_path / "markdown").read_text(encoding="utf-8")
    assert '<skipped message="advice: ' in (tmp_path / "junit").read_text(encoding="utf-8")
    page = (tmp_path / "html").read_text(encoding="utf-8")
    assert "The loop case." in page.partition('<section id="advice"')[2].partition("</section>")[0]
