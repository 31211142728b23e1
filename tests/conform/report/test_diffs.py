"""A diff is against the right stream, names the right node, and gives each side its own lines."""

import html
import re
import shlex
import shutil
import sys
from xml.etree import ElementTree

import pytest
from click import unstyle
from msgspec.structs import replace
from support import ROOT, needs

from ingot_conform.backend import Backend
from ingot_conform.backend.stage import observe
from ingot_conform.compare.events import compare_events, nearest
from ingot_conform.judge import attempts, resumed
from ingot_conform.oracle import choices
from ingot_conform.report.baseline import load_baseline
from ingot_conform.report.model import Report
from ingot_conform.report.views import html as page
from ingot_conform.report.views import junit, markdown, terminal
from ingot_conform.suite.selection import find_cases
from ingot_ref.io.text import printable

RUST = shutil.which("ingot-rust-adapter", path=ROOT / "tools/adapters/rust/target/release")
PYTHON = shlex.join([sys.executable, str(ROOT / "tools/adapters/ingot_python.py")])
CALLER = [
    b'{"event":"runStarted","agent":"Main","provider":"replay"}',
    b'{"event":"nodeStarted","node":"n3","kind":"agent.call"}',
    b'{"event":"agentCall","node":"n3","agent":"Helper"}',
]
CALLEE = [
    b'{"event":"runStarted","agent":"Helper","provider":"replay"}',
    b'{"event":"nodeStarted","node":"n0","kind":"llm.call"}',
]
FAILED = b'{"event":"runFailed","reason":"no"}'
ABSORBED = b'{"event":"fallbackTaken","node":"n3"}'


def finished(steps, tokens=0):
    return b'{"event":"runFinished","steps":%d,"usage":{"inputTokens":%d}}' % (steps, tokens)


def marked_events(report):
    """From every view, each event of a diff with whether it is shown as expected and as actual."""
    xml = ElementTree.fromstring(junit.render([report]).encode())
    texts = [unstyle(terminal.render(report)), markdown.render([report]), "\n".join(xml.itertext())]
    for text in texts:
        # Markdown has the mark in the first column.
        for marks, line in re.findall(r'^(?= {4}[-+ ] |[-+] {5})(.{6})(\{"event.*)', text, re.M):
            yield line, "+" not in marks, "-" not in marks
    sides = re.findall(r'class="side"><b>(\w+)</b>(.*?)</div>', page.render([report]), re.S)
    for heading, body in sides:
        for line in re.findall(r'<p class="\w+">(\{&#34;event.*?)</p>', body):
            yield (
                html.unescape(re.sub("</?mark>|<wbr>", "", line)),
                heading == "Expected",
                heading == "Actual",
            )


def holds(lines, shown):
    start = shown.strip("…").removesuffix("<any text>}")
    return any(start in printable(line.decode()) for line in lines)


def failures_of(name, command, every):
    """Each known failure's result, the lines that would be right, and those that were written."""
    known = sorted(load_baseline(ROOT / f"conformance/baselines/{name}.toml").failures)[::every]
    with Backend(command, worker=name == "ingot-rust") as backend:
        for case in (entry.load() for entry in find_cases() if entry.name in known):
            runs = [*case.runs, *resumed.uninterrupted(case)]
            seen = observe(
                backend, runs, backend.new_folder(), extended=bool(case.needs), keep=None
            )
            for mode in ("bytes", "spec"):
                attempt = attempts.judge_attempt(case, seen, mode, lambda: True)
                if attempt.verdict != "pass" and attempt.findings[0].kind != "halves":
                    run, own = runs[len(attempt.seen) - 1], attempt.seen[-1].stderr.events
                    streams = [*choices.streams_allowed(run, []), *choices.refusals(run)]
                    yield attempts.result(case, attempt), {x for s in streams for x in s}, {*own}


@needs("ingot")
@pytest.mark.parametrize(
    ("name", "command", "every"),
    [
        ("ingot-adapter", "ingot conform --adapter", 1),
        ("ingot-rust", RUST and shlex.quote(RUST), 1),
        ("ingot-python", PYTHON, 12),
    ],
    ids=["adapter", "rust", "python"],
)
def test_each_side_of_a_diff_holds_only_lines_of_its_own_stream(name, command, every):
    if not command:
        pytest.skip("tools/adapters/rust has not been built")
    checked = 0
    for result, right, written in failures_of(name, command, every):
        report = Report(backend=name, cases=[replace(result, clauses=())], report_version=2)
        for line, is_expected, is_actual in marked_events(report):
            assert not is_expected or holds(right, line), (result.case, line)
            assert not is_actual or holds(written, line), (result.case, line)
            checked += 1
    assert checked > 10


def test_a_line_whose_free_field_differs_is_not_context():
    own = CALLER[0].replace(b"replay", b"tape")
    (finding,) = compare_events([*CALLER, FAILED], [own, CALLER[1], FAILED.replace(b"no", b"oh")])
    assert finding.diff == (
        f"  {CALLER[1].decode()}",
        f"- {CALLER[2].decode()}",
        '- {"event":"runFailed","reason":"no"}',
        '+ {"event":"runFailed","reason":"oh"}',
    )


@pytest.mark.parametrize("mode", ["bytes", "spec"])
def test_a_failure_is_placed_in_the_agent_that_had_it(mode):
    expected = [*CALLER, *CALLEE, FAILED, ABSORBED, finished(1)]
    unabsorbed = compare_events(expected, [*CALLER, *CALLEE, FAILED, FAILED], mode)
    assert "the run failed at node `n3` (agent.call), where" in unabsorbed[0].message
    expected = [*CALLER, *CALLEE, finished(1), finished(2)]
    inside = compare_events(expected, [*CALLER, *CALLEE, FAILED, FAILED], mode)
    assert "at node `n0` (llm.call) of the callee `Helper`" in inside[0].message


def test_the_allowed_stream_is_the_one_that_the_backend_was_trying_to_write():
    told, own_steps = ([*CALLER, *CALLEE, finished(1), finished(steps)] for steps in (2, 1))
    quiet = [*CALLER, finished(2)]
    for meant, actual in [
        (told, [*told[:-1], finished(2, tokens=9)]),
        (own_steps, [*told[:-1], finished(1, tokens=9)]),
        (quiet, [*CALLER, finished(2, tokens=9)]),
        (told, [*CALLER, CALLEE[0], FAILED]),
        (told, [CALLER[0], FAILED]),
    ]:
        assert nearest([told, own_steps, quiet], actual, "bytes") is meant


def test_one_wrong_field_in_any_allowed_stream_is_reported_as_that_field():
    runs = [entry.load().runs[0] for entry in find_cases() if entry.name.startswith("callees/")]
    checked = 0
    for run in (run for run in runs if run.terms.outcome == "finished"):
        allowed = choices.streams_allowed(run, [])
        for *start, last in allowed:
            actual = [*start, last.replace(b'"inputTokens":', b'"inputTokens":1')]
            (finding,) = compare_events(nearest(allowed, actual, "bytes"), actual)
            assert finding.place.field == "usage.inputTokens"
            checked += 1
    assert checked > 40
