"""A small suite, and backends that get it wrong in whatever way a test asks."""

import json
import shlex
import sys
import textwrap

import pytest
from preloaded import conform

from ingot_conform.oracle.reference import make_case
from ingot_conform.suite import layout
from ingot_conform.suite.builder import (
    agent,
    ask,
    emit,
    gate,
    given,
    loop,
    make_run,
    ref,
    text,
    verify,
    write,
)

NOTE = agent(
    ask(text("About ", given("topic")), "markdown", into="a"),
    emit("note", ref("a"), "markdown"),
    inputs={"topic": "string"},
)
CASES = {
    "note": make_run(NOTE, inputs={"topic": "tides"}, answers=["# Çeşme\n\nHigh tide.\n"]),
    "data": make_run(agent(emit("data", {"b": 1.0, "a": ["é", 1e-7]}), name="conformance.Dätä")),
    "check": make_run(agent(emit("draft", "x", "text"), verify("Seaworthy", False))),
    "gate": make_run(agent(gate("network"))),
    "loop": make_run(agent(loop(30, write("n", 1)), state={"n": "int"})),
    "refused": make_run(NOTE, recorded={"inputs": {"topic": "tides"}}, failure_names="topic"),
}

# `lines`, `files` and `code` start out right, and the test's own code runs in between.
SCRIPT = """\
import json, os, sys, time
stderr = sys.stderr.buffer
HELLO = "probe", [b'{{"event":"runStarted"}}\\n', b'{{"event":"runFinished"}}\\n'], {{}}, 0
def serve(path):
    request = json.load(open(path, encoding="utf-8"))
    key = open(request["artifact"], "rb").read() + json.dumps(request["inputs"]).encode()
    case, lines, files, code = {answers!r}.get(key, HELLO)
    out = request["outDir"]
    def swap(old, new):
        lines[:] = [line.replace(old, new) for line in lines]
    def flush():
        stderr.write(b"".join(lines)); stderr.flush(); lines.clear()
        for name in list(files):
            open(os.path.join(out, name), "wb").write(files.pop(name))
{fault}
    flush()
    return code
if sys.argv[-1] != "--worker":
    sys.exit(serve(sys.argv[-1]))
for line in sys.stdin:
    stderr.write(b'{{"done":%d}}\\n' % serve(line.rstrip("\\n"))); stderr.flush()
"""


class Bench:
    """A private copy of the suite, and the means to run the real command on it."""

    def __init__(self, folder, cases):
        self.folder, self.suite, self.answers = folder, folder / "suite", {}
        for case in cases:
            self.add(case)

    def add(self, case):
        layout.write_files(self.case(case.name), layout.case_files(case))
        run = case.runs[0]
        lines = [line + b"\n" for line in run.golden.events] or [b"no topic was given\n"]
        key = run.artifact + json.dumps(json.loads(run.inputs)).encode()
        self.answers[key] = case.name, lines, run.golden.outputs, int(run.terms.outcome == "failed")

    def case(self, name):
        return self.suite / "cases" / name

    def backend(self, fault=""):
        script = self.folder / "backend.py"
        source = SCRIPT.format(
            answers=self.answers, fault=textwrap.indent(textwrap.dedent(fault), "    ")
        )
        script.write_text(source, encoding="utf-8")
        return shlex.join([sys.executable, "-S", str(script)])

    def run(self, fault, *flags, **options):
        return conform("--suite", self.suite, "--backend", self.backend(fault), *flags, **options)

    def report(self, fault, *flags, **options):
        result = self.run(fault, "--json", *flags, **options)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def verdicts(self, fault, *flags):
        return {case["case"]: case["verdict"] for case in self.report(fault, *flags)["cases"]}

    def judge(self, case, fault, *flags, **options):
        (result,) = self.report(fault, "--case", case, *flags, **options)["cases"]
        return result


@pytest.fixture(scope="session")
def small_cases():
    return [make_case(name, f"The {name} case.", run) for name, run in CASES.items()]


@pytest.fixture
def bench(tmp_path, small_cases):
    return Bench(tmp_path, small_cases)
