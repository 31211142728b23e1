"""Where the specs allow a choice, where a backend declines, and the extension."""

import json
import shlex
import sys
import textwrap

import pytest
from preloaded import conform

from ingot_conform.oracle.reference import make_case
from ingot_conform.suite.builder import (
    Answer,
    agent,
    ask,
    branch,
    call,
    checkpoint,
    consult,
    delegate,
    emit,
    given,
    make_run,
    policy,
    read,
    ref,
    resumed,
    tool,
    write,
)

FAILED = r"""b'{"event":"runFailed","reason":"topic"}\n'"""
SELF_CALL = agent(
    branch(given("again"), [delegate("conformance.Main", {"again": False})], [ask("Hi")]),
    inputs={"again": "bool"},
)
RUNS = {
    "tokens": make_run(agent(ask("Hi"), budget={"tokens": 3}), answers=["x"]),
    "dangling": make_run(agent(checkpoint("a"), {**checkpoint("b"), "next": "n9"})),
    "unknown": make_run(agent({"kind": "teleport"})),
    "callee": make_run(SELF_CALL, inputs={"again": True}, answers=["x"]),
    "unfit": make_run(
        agent(delegate("conformance.Main"), inputs={"topic": "string"}), inputs={"topic": "x"}
    ),
    "tool": make_run(agent(call(tool("a.b"))), results=["x"]),
    "question": make_run(agent(consult("Why?"), policy=policy(human="allow")), replies=["So."]),
}
AT_THE_NODE = r"""
lines[:] = [b'{"event":"runStarted","agent":"conformance.Main","provider":""}\n',
            b'{"event":"nodeStarted","node":"n0","kind":"teleport"}\n',
            b'{"event":"runFailed","reason":""}\n']
"""
DECLINE = r"""lines[:] = [b'{"unsupported":"tools"}\n']; code = 1"""


@pytest.mark.parametrize(
    ("case", "behaviour", "verdict"),
    [
        ("refused", f"lines[:] = [{FAILED}]", "pass"),
        ("gate", "lines.clear()", "unsupported"),
        ("check", f"lines[:] = [{FAILED}, b'Seaworthy']", "fail"),
        ("tokens", "del lines[2]", "pass"),
        ("tokens", "del lines[1:3]", "fail"),
        ("dangling", "lines.clear()", "pass"),
        ("dangling", "del lines[3:5]", "pass"),
        ("dangling", "del lines[1:3]", "fail"),
        ("dangling", "lines.clear(); code = 0", "fail"),
        ("unknown", AT_THE_NODE, "pass"),
        ("callee", "del lines[5:-1]", "pass"),
        ("callee", """del lines[5:-1]; swap(b'"steps":2', b'"steps":1')""", "pass"),
        ("callee", """swap(b'"steps":2', b'"steps":1')""", "pass"),
        ("callee", "del lines[5]", "fail"),
        ("unfit", f"lines.insert(3, {FAILED})", "pass"),
        ("unfit", f"lines[3:3] = [lines[0], {FAILED}]", "pass"),
        ("unfit", f"lines[3:3] = [{FAILED}] * 2", "fail"),
        ("tool", DECLINE, "unsupported"),
        ("note", DECLINE, "fail"),
        ("question", "lines.clear(); code = 1", "unsupported"),
        ("question", f"lines[3:] = [{FAILED}]; code = 1", "fail"),
    ],
)
def test_each_permitted_behaviour_is_accepted_and_its_neighbours_are_not(
    bench, case, behaviour, verdict
):
    if case in RUNS:
        bench.add(make_case(case, "A choice.", RUNS[case]))
    behaviour = f"if case == {case!r}:\n{textwrap.indent(behaviour, '    ')}"
    assert bench.judge(case, behaviour)["verdict"] == verdict


def test_unsupported_is_neither_a_pass_nor_a_failure_until_strict(bench):
    bench.add(make_case("tool", "A tool.", RUNS["tool"]))
    result = bench.run("", "--unsupported", "tools")
    assert result.returncode == 0
    assert "Not tested: 1 case for which the backend lacks tools (1)" in result.stdout
    assert result.stdout.splitlines()[-1] == "7 cases: 6 passed, 1 unsupported"
    assert bench.run("", "--unsupported", "tools", "--strict").returncode == 1


DIARY = agent(
    write("seen", 7, scope="memory"),
    ask("One"),
    checkpoint("half"),
    read("seen", scope="memory", into="n"),
    ask("Two"),
    emit("n", ref("n")),
    persistent={"seen": {"type": "int", "initial": 0}},
    budget={"cost": {"amount": "1", "currency": "usd"}},
)
# The reference, behind a wrapper that tampers with the request or with what comes back.
TAMPERER = """
import json, os, subprocess, sys
request = json.load(open(sys.argv[1]))
{before}
json.dump(request, open(sys.argv[1], "w"))
done = subprocess.run(["ingot-ref", "adapter", sys.argv[1]], stderr=subprocess.PIPE)
text = done.stderr.decode()
{after}
sys.stderr.write(text)
sys.exit(done.returncode)
"""


@pytest.mark.parametrize(
    ("before", "after", "verdict", "finding"),
    [
        ("", "", "pass", None),
        (
            "request['conformance'] = request['conformance'].replace('/1', '/9')",
            "",
            "unsupported",
            "does not have `memory`, `prices`",
        ),
        ("", "text = text.replace('\"prices\",', '')", "unsupported", "does not have `prices`"),
        ("request.pop('resume', 0)", "", "fail", "run 2 of 2: "),
        ("", "os.unlink(request['handBack'])", "fail", "`memory.seen` is missing"),
        (
            "",
            "if not {'stopAt', 'resume'} & set(request): text = text.replace('half', 'x')",
            "fail",
            "do not add up to the run without a stop",
        ),
    ],
    ids=["right", "plain-0.1", "no-prices", "starts-over", "forgets-memory", "halves-differ"],
)
def test_a_sequence_of_extended_runs(bench, before, after, verdict, finding):
    first = make_run(DIARY, answers=["a", Answer("b")], memory={}, prices=(), stop_at="half")
    bench.add(make_case("diary", "Stops and resumes.", first, resumed(first)))
    script = bench.folder / "tamperer.py"
    script.write_text(TAMPERER.format(before=before, after=after))
    backend = shlex.join([sys.executable, "-S", str(script)])
    result = conform("--suite", bench.suite, "--case", "diary", "--backend", backend, "--json")
    (case,) = json.loads(result.stdout)["cases"]
    assert case["verdict"] == verdict
    assert finding in case["findings"][0] if finding else not case["findings"]
