"""`ingot-ref test`, beside bare Python starts and beside `ingot test`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.timing import INGOT_REF, Row, race
from ingot_ref import Completion, Recorder, RunOptions, ScriptedProvider, Usage, load_ir

CALLS = 30
STARTS = 10

_FLOWS = {
    "in a row": "\n".join(
        f'a{n + 1} = ask<text>("Step {n} on ${{topic}}. So far: ${{a{n}}}")' for n in range(CALLS)
    ),
    "in a fan-out": f"""parts = {json.dumps([f"part {n}" for n in range(CALLS)])}
    a{CALLS} = parallel map parts as part {{ ask<text>("Write ${{part}} on ${{topic}}.") }}""",
}


def rows(scratch: Path) -> Iterator[Row]:
    small = write_project(scratch / "small", _FLOWS["in a row"], 20)
    bare = race("", [INGOT_REF, "test", small], [sys.executable, "-c", "pass"], None, rounds=31)
    work = f"`test`: 20 cassettes, beside {STARTS} bare Python starts"
    yield Row(work, bare.ours, STARTS * bare.theirs, target=1)
    for shape, flow in _FLOWS.items():
        large = write_project(scratch / shape, flow, 3000)
        work = f"`test`: 3,000 cassettes of {CALLS} calls {shape}"
        yield race(work, [INGOT_REF, "test", large], ["ingot", "test", large], target=0.8)


def write_project(root: Path, flow: str, cassettes: int) -> Path:
    root.mkdir()
    (root / "ingot.toml").write_text('[project]\nname = "bench"\n')
    (root / "main.ing").write_text(
        "language 0.4\npackage bench\nagent Chain(topic: string) -> out<text> {\n"
        f'flow {{\na0 = "nothing"\n{flow}\nemit out = "${{a{CALLS}}}"\n}}\n}}\n'
    )
    subprocess.run(["ingot", "build", root], check=True, capture_output=True)
    ir = load_ir(root / "target/ingot/Chain.ir.json")
    for number in range(cassettes):
        text = f"An answer of a sentence or two, as a model gives them, about topic {number}."
        answers = [Completion(f"{text} {n}", Usage(120, 30), "stub-1") for n in range(CALLS)]
        options = RunOptions(inputs={"topic": f"topic {number}"})
        recorder = Recorder(ir, provider=ScriptedProvider(answers), options=options)
        recorder.run()
        recorder.cassette().save(root / f"tests/cassettes/{number}.json")
    return root
