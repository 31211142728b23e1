"""A panic is no refusal. The texts in panics/ are what real programs wrote to stderr.

Those called `named` say "no topic was given". The others have the word at most in their source.
"""

import os
from pathlib import Path

import pytest

from ingot_conform.backend import Backend, panics
from ingot_conform.oracle.reference import make_case
from ingot_conform.suite.builder import agent, make_run
from ingot_conform.suite.selection import find_cases, select
from ingot_conform.trial import try_case

TEXTS = {path.stem: path.read_bytes() for path in sorted(Path(__file__).parent.glob("panics/*"))}
EVERY_WAY = (False, "yes"), (True, "yes"), (True, "no")
ONCE = EVERY_WAY[:1]
# It runs the probe, and answers anything else with the file that it is given.
SCRIPT = """\
serve() {
  if grep -q conformance.Hello "${1%/*}/agent.ir.json"; then echo '{"event":"runFinished"}' >&2
  else cat "$said" >&2; [ "$dies" = yes ] && exit 2; return 2; fi
}
said=$1 dies=$2
if [ "$3" != --worker ]; then serve "$3"; exit; fi
while read -r request; do serve "$request"; echo "{\\"done\\":$?}" >&2; done
"""


@pytest.fixture
def verdict(tmp_path):
    """Of a backend that says a text and fails, which is the same however the backend is run."""
    (tmp_path / "backend.sh").write_text(SCRIPT)

    def verdict(case, text, ways=EVERY_WAY):
        (tmp_path / "said").write_bytes(text)
        found = set()
        for worker, dies in ways:
            command = f"sh {tmp_path}/backend.sh {tmp_path}/said {dies}"
            with Backend(command, worker=worker) as backend:
                result = try_case(backend, case)
                found.add((result.verdict, result.cause))
        assert len(found) == 1, found
        return found.pop()[0]

    return verdict


@pytest.fixture
def cases(small_cases):
    unknown = make_case("unknown", "Refused on load.", make_run(agent({"kind": "teleport"})))
    return {case.name: case for case in (*small_cases, unknown)}


@pytest.mark.parametrize("name", TEXTS)
def test_a_panic_is_a_refusal_only_if_its_message_names_what_was_refused(verdict, cases, name):
    assert verdict(cases["refused"], TEXTS[name]) == ("pass" if "named" in name else "crash")


@pytest.mark.parametrize("name", [name for name in TEXTS if "named" in name])
def test_where_a_case_asks_for_no_name_a_panic_must_name_what_the_reference_does(
    verdict, cases, name
):
    assert verdict(cases["unknown"], TEXTS[name]) == "crash"
    assert verdict(cases["unknown"], TEXTS[name].replace(b"topic was", b"`teleport` is")) == "pass"


@pytest.mark.parametrize(
    ("case", "named", "other"),
    [
        ("unknown", "teleport", "branch"),
        ("startup/dangling-entry", "no node n9", "todo"),
        ("operators/unknown-binary-operator", "bad artifact.emit", "not a binding"),
    ],
)
def test_only_what_was_refused_counts_and_no_other_word_of_our_message(
    verdict, cases, case, named, other
):
    case = cases.get(case) or select(find_cases(), [case])[0].load()
    for words, wanted in ((named, "pass"), (other, "crash")):
        assert verdict(case, f"panic: {words}\n\ngoroutine 1 [running]:\n".encode()) == wanted


def test_no_name_excuses_a_panic_in_a_run_that_must_finish(verdict, cases):
    assert verdict(cases["note"], TEXTS["go-named"]) == "crash"


def test_a_panic_that_was_caught_before_the_run_failed_is_only_a_log(verdict, cases, tmp_path):
    text = TEXTS["python-index"] + b'{"event":"runFailed","reason":"no topic"}\n'
    (tmp_path / "backend.sh").write_text(SCRIPT.replace('[ "$dies" = yes ] && exit 2; ', ""))
    assert verdict(cases["refused"], text) == "pass"


@pytest.mark.parametrize("name", TEXTS)
def test_a_panic_is_found_after_a_log_and_with_crlf_or_colour(name):
    found = panics.find(TEXTS[name])
    assert found.message
    assert name.partition("-")[0].replace("cpp", "c++") in found.what.lower()
    dressed = b"".join(b"\x1b[35m" + line + b"\x1b[0m\r\n" for line in TEXTS[name].splitlines())
    assert panics.find(b"starting\r\n" + dressed).message == found.message


@pytest.mark.parametrize(
    "text",
    [
        b"panic: no such node\n",
        b"fatal error: the document is ill-formed\n",
        b"Error: no such node\n    at load (/app/m.js:1:1)\n",
        b"error: `Traceback (most recent call last):` is no node\n",
    ],
)
def test_a_refusal_that_only_sounds_like_a_panic_is_not_one(text):
    assert panics.find(text) is None


def test_a_fault_of_the_language_names_nothing_whatever_it_quotes():
    panic = panics.find(TEXTS["node-nil"].replace(b"'value'", b"'topic'"))
    assert not panic.mentions(["topic"], [])


@pytest.mark.parametrize(
    "message",
    [
        "unsupported operand type(s) for -: 'str' and 'int'",
        "'<' not supported between instances of 'NoneType' and 'int'",
        'can only concatenate str (not "int") to str',
    ],
)
def test_pythons_own_complaint_about_an_operand_names_nothing(message):
    assert not panics.find(TEXTS["python-index"] + f"TypeError: {message}".encode()).mentions(
        ["int"], []
    )


@pytest.mark.parametrize("name", [name for name in TEXTS if "named" not in name])
def test_a_backend_that_reported_its_failure_passes_whatever_else_it_logs(verdict, cases, name):
    failed = b"".join(line + b"\n" for line in cases["check"].runs[0].golden.events)
    assert verdict(cases["check"], failed + TEXTS[name], ways=ONCE) == "pass"
    assert verdict(cases["refused"], b"no topic was given\n\n" + TEXTS[name], ways=ONCE) == "pass"


@pytest.mark.parametrize(
    "line",
    [
        "signal: killed",
        "signal: segmentation fault (core dumped)",
        "error: process didn't exit successfully: `target/debug/m` (signal: 11, SIGSEGV)",
        "Segmentation fault\nmake: *** [Makefile:2: a] Error 139",
        'bash:   472 Segmentation fault      sh -c "./m"',
        "Killed",
    ],
)
def test_a_signal_that_a_launcher_reports_is_a_crash(verdict, cases, line):
    assert verdict(cases["refused"], f"no topic was given\n{line}\n".encode()) == "crash"


@pytest.mark.parametrize(("name", "wanted"), [("cpp-named", "pass"), ("cpp-nil", "crash")])
def test_an_abort_after_a_trace_is_judged_as_the_trace_is(bench, name, wanted):
    fault = f"if case == 'refused': lines[:] = [{TEXTS[name]!r}]; flush(); os.abort()"
    assert bench.judge("refused", fault)["verdict"] == wanted


@pytest.mark.parametrize("flags", [[], ["--worker"]])
def test_what_is_also_printed_for_the_trivial_request_names_nothing(bench, flags):
    fault = """
    if case == "refused": lines[:] = [b"error: refused\\n"]
    lines.insert(0, b"warning: `topic` is never read (%d ms)\\n" % time.time_ns())
    """
    result = bench.judge("refused", fault, *flags)
    assert (result["verdict"], result["backendSaid"]) == ("fail", ["error: refused"])


@pytest.mark.parametrize(("umask", "mode"), [(0o022, "700"), (0o007, "710"), (0o000, "711")])
def test_another_user_reaches_the_requests_only_if_the_umask_lets_it_write(umask, mode):
    before = os.umask(umask)
    try:
        with Backend("true") as backend:
            assert f"{Path(backend.new_folder()).parent.stat().st_mode & 0o777:o}" == mode
    finally:
        os.umask(before)
