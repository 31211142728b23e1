"""`ingot-ref test`, beside bare Python starts and beside `ingot test`."""

import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.timing import INGOT_REF, Command, Row, race
from ingot_ref import Completion, Recorder, RunOptions, ScriptedProvider, Usage, load_ir

CALLS = 30
STARTS = 10

_BRIEF = (
    "You are editing a report for a reader who knows the field and has ten minutes. Keep every "
    "claim that has a source, and drop every one that has none. Use short paragraphs and plain "
    "words, put the result before the method, and end with what is still unknown. "
)
_WORDS = [*_BRIEF.split() * 3, "**result**:", '"quoted"', "well-known", "2024", "it’s", "\n\n"]
_MANIFEST = """[project]
name = "bench"

[[model.price]]
model = "stub-1"
input = "3"
output = "15"
currency = "usd"
"""


class Shape(NamedTuple):
    flow: str
    """Statements that make `calls` model calls, and bind `last`."""
    calls: int
    answer_words: int
    budget: str = "steps <= 1000  tokens <= 1000000"


def chain(calls: int, brief: str = _BRIEF, answer_words: int = 250) -> Shape:
    """Each prompt holds the answer before it."""
    step = 'a{1} = ask<text>("{2}Step {0} on ${{topic}}. So far: ${{a{0}}}")'
    steps = [step.format(n, n + 1, brief) for n in range(calls)]
    return Shape("\n".join(['a0 = "nothing"', *steps, f"last = a{calls}"]), calls, answer_words)


_FAN_OUT = f"""parts = {json.dumps([f"part {n}" for n in range(CALLS)])}
last = parallel map parts as part {{ ask<text>("{_BRIEF}Write ${{part}} on ${{topic}}.") }}"""

SHAPES = {
    "answers of 250 words": chain(CALLS),
    "the same in a fan-out, with a cost budget": Shape(_FAN_OUT, CALLS, 250, "cost <= 5 usd"),
    "answers of 12 words": chain(CALLS, brief="", answer_words=12),
}


TARGETS = dict(zip(SHAPES, (0.59, 0.51, 0.44), strict=True))
"""The ratios of release 0.2.0. Cassettes without transcripts must not become slower."""


def rows(scratch: Path) -> Iterator[Row]:
    small = write_project(scratch / "small", chain(CALLS), 20)
    write_transcripts(small)
    bare = race("", [INGOT_REF, "test", small], [sys.executable, "-c", "pass"], None, rounds=21)
    work = f"20 cassettes with transcripts, beside {STARTS} bare Python starts"
    yield Row(work, bare.ours, STARTS * (bare.theirs or 0), target=1)
    for name, shape in SHAPES.items():
        large = write_project(scratch / name, shape, 3000)
        ours: Command = [INGOT_REF, "test", large]
        theirs: Command = ["ingot", "test", large]
        yield race(f"3,000 cassettes, {name}", ours, theirs, TARGETS[name])
        write_transcripts(large)
        yield race("the same with transcripts, which Ingot ignores", ours, theirs, None, rounds=3)
        shutil.rmtree(large)


def write_transcripts(root: Path) -> None:
    subprocess.run([INGOT_REF, "test", "--update", root], check=True, capture_output=True)


def write_project(root: Path, shape: Shape, cassettes: int) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    (root / "ingot.toml").write_text(_MANIFEST)
    (root / "main.ing").write_text(
        "language 0.4\npackage bench\nagent Chain(topic: string) -> out<text> {\n"
        f"budget {{ {shape.budget} }}\n"
        f'flow {{\n{shape.flow}\nemit out = "${{last}}"\n}}\n}}\n'
    )
    subprocess.run(["ingot", "build", root], check=True, capture_output=True)
    ir = load_ir(root / "target/ingot/Chain.ir.json")
    rng = random.Random(0)
    texts = [" ".join(rng.choices(_WORDS, k=shape.answer_words)) for _ in range(1000)]
    for number in range(cassettes):
        chosen = rng.sample(texts, shape.calls)
        answers = [Completion(text, Usage(400, 330), "stub-1") for text in chosen]
        options = RunOptions(inputs={"topic": f"topic {number}"})
        recorder = Recorder(ir, provider=ScriptedProvider(answers), options=options)
        recorder.run()
        recorder.cassette().save(root / f"tests/cassettes/{number}.json")
    return root
