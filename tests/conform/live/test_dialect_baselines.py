"""A baseline can list a live case for the dialects in which it fails, and for no others."""

import tomllib

import pytest
from msgspec.structs import replace

from ingot_conform.report.baseline import apply_baseline, load_baseline, update_baseline
from ingot_conform.report.model import Report, with_blame
from ingot_ref.errors import FormatError

CASE = "live-models/usage-and-model-are-those-of-each-reply"
WRONG_USAGE = """
def after(stderr):
    return stderr.replace(b'"inputTokens":', b'"inputTokens":9') if wrong else stderr
manifest = b"".join(p.read_bytes() for p in Path(request["artifact"]).parent.glob("*.toml"))
wrong = any(b'"%s"' % name.encode() in manifest for name in {!r})
"""


@pytest.fixture(scope="module")
def reports(judge):
    def report(*dialects):
        result = replace(judge(CASE, WRONG_USAGE.format(dialects)), case=CASE)
        assert result.failing_dialects == list(dialects)
        return Report(backend="", cases=[result], report_version=2)

    return {"none": report(), "one": report("anthropic"), "two": report("anthropic", "google")}


def test_an_entry_holds_for_its_dialects_alone(reports, tmp_path):
    path = tmp_path / "known.toml"
    update_baseline(path, reports["one"], [CASE])
    assert tomllib.loads(path.read_text())["dialects"] == {CASE: ["anthropic"]}
    same, worse, mended = (
        apply_baseline(reports[name], load_baseline(path), [CASE])
        for name in ("one", "two", "none")
    )
    assert same.ok
    assert "now fails in `google`" in worse.stale[CASE] and worse.failures
    assert mended.stale == {CASE: "passes now in `anthropic`"}
    update_baseline(path, reports["none"], [CASE])
    assert CASE not in path.read_text()


def test_an_entry_with_no_dialects_holds_for_any(reports, tmp_path):
    (path := tmp_path / "known.toml").write_text(f'[failures]\n"{CASE}" = "why"\n')
    assert apply_baseline(reports["two"], load_baseline(path), [CASE]).ok


def test_a_misspelt_dialect_is_refused(tmp_path):
    (path := tmp_path / "known.toml").write_text('[failures]\na = "why"\n[dialects]\na = ["gogle"]')
    with pytest.raises(FormatError, match="`gogle` is not one of"):
        load_baseline(path)


def test_what_follows_from_a_misread_usage_is_one_cause_in_both_modes(judge):
    fault = """
from ingot_ref import Usage
from ingot_ref.hosts.models.live import HttpProvider
from msgspec.structs import replace
@wrap(HttpProvider, "complete")
def complete(original, *args):
    return replace(original(*args), usage=Usage(0, 0))
"""
    names = "cap-is-what-is-left-of-the-budget", "cap-counts-what-was-spent-before-a-stop"
    answers = set()
    for mode in ("bytes", "spec"):
        cases = [judge(f"live-models/{name}", fault, compare=mode) for name in names]
        report = with_blame(Report(backend="", cases=cases, report_version=2))
        assert report.blocked_by["model.ceiling"] == ["model.reported"]
        answers.add(str(report.specs_kept))
    assert answers == {"no (broken in 2 of 2 cases)"}
