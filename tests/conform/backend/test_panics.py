"""A panic is no refusal. The texts in panics/ are what real programs wrote to stderr.

Those called `named` say "no topic was given". The others have the word at most in their source.
"""

from pathlib import Path

import pytest

from ingot_conform.backend import Backend, panics
from ingot_conform.oracle.reference import make_case
from ingot_conform.suite.builder import agent, make_run
from ingot_conform.suite.selection import find_cases, select
from ingot_conform.trial import try_case

TEXTS = {path.stem: path.read_bytes() for path in sorted(Path(__file__).parent.glob("panics/*"))}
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

    def verdict(case, text):
        (tmp_path / "said").write_bytes(text)
        found = set()
        for worker, dies in ((False, "yes"), (True, "yes"), (True, "no")):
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
    assert found.messages
    assert name.partition("-")[0] in found.what.lower()
    dressed = b"".join(b"\x1b[35m" + line + b"\x1b[0m\r\n" for line in TEXTS[name].splitlines())
    assert panics.find(b"starting\r\n" + dressed) == found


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
    assert not panics.Panic("", [f"TypeError: {message}"]).mentions(["int"], [])
