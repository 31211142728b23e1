"""A backend that cannot run a trivial request passes nothing and declines nothing."""

import json
import shlex

import pytest
from preloaded import conform
from support import SAMPLES, SCRIPTS, command

FAILED = """echo '{"event":"runFailed","reason":"no"}' >&2; exit 1"""
DEAD = {
    "silent": ("exit 1", "fail"),
    "does-nothing": ("exit 0", "fail"),
    "always-fails": (FAILED, "fail"),
    "always-declines": (f"""echo '{{"unsupported":"tools"}}' >&2; {FAILED}""", "fail"),
    "only-starts": ("""echo '{"event":"runStarted"}' >&2""", "fail"),
    "crashes": ("kill -SEGV $$", "crash"),
}
PLAIN = """grep -q ingot-ref/1 "$1" || { echo '{"event":"runFinished"}' >&2; exit; }\n"""
ON_THE_EXTENSION = {
    "refuses": ("exit 1", "unsupported"),
    "crashes": ("kill -SEGV $$", "crash"),
    "panics": (r"printf 'panic: todo\n\ngoroutine 1 [running]:\n' >&2; exit 2", "crash"),
    "panics-by-name": (
        r"printf 'panic: ingot-ref/1?\n\ngoroutine 1 [running]:\n' >&2; exit 2",
        "unsupported",
    ),
    "claims-and-fails": (f"""echo '{{"features":["memory"]}}' >&2; {FAILED}""", "fail"),
}


def shell(script):
    return shlex.join(["sh", "-c", script, "sh"])


def verdicts(script, *flags):
    result = conform("--backend", shell(script), "--json", *flags)
    cases = [case for case in json.loads(result.stdout)["cases"] if case["verdict"] != "advice"]
    return result.returncode, {case["verdict"] for case in cases}


@pytest.mark.parametrize(("script", "verdict"), DEAD.values(), ids=DEAD)
def test_a_dead_backend_passes_and_declines_nothing(script, verdict):
    areas = "--case", "startup", "--case", "tools", "--case", "resumption"
    assert verdicts(script, *areas, "--unsupported", "fallbacks") == (1, {verdict})


def test_a_backend_that_fails_everything_is_not_blamed_on_a_rule():
    cases = "--case", "json/*key*", "--case", "startup/*-is-named"
    report = json.loads(conform("--backend", shell(FAILED), "--json", *cases).stdout)
    assert "broken" not in report["clauses"].values()
    causes = {case["details"][0]["cause"] for case in report["cases"]}
    assert causes == {"the backend cannot finish the simplest run"}


@pytest.mark.parametrize(("script", "verdict"), ON_THE_EXTENSION.values(), ids=ON_THE_EXTENSION)
def test_only_a_refusal_of_the_extension_means_no_features(script, verdict):
    code = 0 if verdict == "unsupported" else 1
    assert verdicts(PLAIN + script, "--case", "resumption/*stop*") == (code, {verdict})


def test_a_probe_that_hangs_is_waited_for_once_and_fails_the_run():
    flags = "--case", "resumption", "--unsupported", "tools", "--timeout", "0.2"
    assert verdicts("sleep 60", *flags) == (1, {"timeout"})


def test_the_fuzzer_reports_a_crash_on_the_extension():
    script = f'grep -q ingot-ref/1 "$1" && kill -SEGV $$; exec {SCRIPTS}/ingot-ref adapter "$1"'
    result = conform("fuzz", "--backend", shell(script), "--programs", "1", "--jobs", "1")
    assert (result.returncode, "trivial extended request" in result.stdout) == (1, True)


def test_pytest_skips_nothing_for_a_dead_backend(tmp_path):
    files = [str(SAMPLES / "logbook" / name) for name in ("Logbook.ir.json", "cassette.json")]
    (tmp_path / "test_it.py").write_text(
        "from ingot_conform.pytest_plugin import corpus\n"
        "test_corpus = corpus(cases='resumption/*stop*')\n"
        f"def test_replay(ingot_replay): ingot_replay(*{files}, memory={{'visits': 1}})\n"
    )
    result = command(SCRIPTS / "pytest", "-q", "--ingot-backend", "false", cwd=tmp_path)
    last = result.stdout.splitlines()[-1]
    assert (result.returncode, "skipped" in last, "passed" in last) == (1, False, False)
    assert "FAILED test_it.py::test_replay" in result.stdout
