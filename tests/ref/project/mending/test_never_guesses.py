"""After random edits to random agents, `mend` either refuses or equals a fresh recording."""

import hashlib
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import needs

from ingot_ref import Completion, HttpProvider, Usage

pytestmark = needs("ingot")

# Every result depends on all the writes before it. The state is new for each command.
TOOLS = """
written = []

def write(body):
    written.append(body)
    with open("calls.log", "a") as log:
        print(body, file=log)
    return f"write {len(written)}"

TOOLS = {"fs.read": lambda path: f"{path} after {written}", "fs.write": write, "board.post": write}
"""
STEPS = [
    'NAME = ask<text>("Say TEXT")',
    'NAME = ask<text>("Say TEXT") else "none"',
    'NAME = call fs.read("TEXT")',
    'NAME = call fs.read("TEXT")',
    'NAME = call fs.write("TEXT")',
    'NAME = call board.post("TEXT")',
    'NAME = call Helper("TEXT")',
    'checkpoint "NAME"; NAME = "TEXT"',
    'NAME = ask<size>("Size TEXT"); if NAME.wide > 4 {; call fs.write("wide"); }',
    'loop max 2 {; call fs.read("TEXT"); call fs.write("again"); }; NAME = "looped"',
    'NAME = parallel map ["p", "p", "q"] as item {; ask<text>("TEXT ${item}"); }',
]
TEXTS = ["x", "x", "y", "${PREVIOUS}"]


def answer(provider, request, on_delta):
    model = provider.model_for(request.model)
    asked = model, request.prompt, request.types.records if request.response_type == "size" else ""
    digest = hashlib.sha256(repr(asked).encode()).hexdigest()[:6]
    if request.response_type == "size":
        fields = [name for name, _ in request.types.records["size"]]
        return Completion(dict.fromkeys(fields, int(digest, 16) % 10), Usage(9, 1), model)
    return Completion(digest, Usage(len(request.prompt), 1), model)


class Agent:
    def __init__(self, rng):
        self.rng, self.parts, self.model = rng, {}, "stub-1"
        self.steps = [self.step() for _ in range(rng.randint(2, 6))]

    def step(self):
        return self.rng.choice(STEPS), self.rng.choice(TEXTS)

    def edit(self):
        rng, steps = self.rng, self.steps
        at = rng.randrange(len(steps))
        match rng.choice(["add", "add", "drop", "drop", "move", "copy", "text", "else"]):
            case "add":
                steps.insert(at, self.step())
            case "drop" if len(steps) > 1:
                del steps[at]
            case "move":
                steps.insert(rng.randrange(len(steps)), steps.pop(at))
            case "copy":
                steps.insert(rng.randrange(len(steps)), steps[at])
            case "text":
                steps[at] = steps[at][0], rng.choice(TEXTS)
            case _:
                self.model = rng.choice(["stub-1", "stub-2"])
                self.parts["fields"] = rng.choice(["wide: int", "wide: int\n tall: int?"])
                self.parts["helper"] = rng.choice(["", 'checkpoint "helper"'])

    def write(self, demo):
        names = ["topic", *(f"v{number}" for number in range(len(self.steps)))]
        flow = [
            step.replace("TEXT", text).replace("NAME", name).replace("PREVIOUS", previous)
            for (step, text), previous, name in zip(self.steps, names, names[1:], strict=False)
        ]
        shown = " ".join(f"${{{name}}}" for name in names)
        demo.write("; ".join([*flow, f'emit out = "{shown}"']), **self.parts)
        Path("main.ing").write_text(Path("main.ing").read_text().replace("stub-1", self.model))


def contents(folder):
    return [Path(folder, name).read_bytes() for name in ("a.json", "a.transcript")]


def trial(demo, seed):
    """Return how each way of mending ended, having checked what it did."""
    agent, folder = Agent(random.Random(seed)), demo.cassette.parent
    record = "run", "-i", "topic=t", "--tools", "tools.py", "--no-history", "--record"
    for old in ("before", "fresh"):
        shutil.rmtree(old, ignore_errors=True)
    agent.write(demo)
    assert (result := demo.command(*record, "before/a.json"))[0] == 0, result[1]
    for _ in range(agent.rng.randint(1, 3)):
        agent.edit()
    agent.write(demo)
    assert (result := demo.command(*record, "fresh/a.json"))[0] == 0, result[1]
    writes, live = demo.tool_calls, ["--live", "--tools", "tools.py"]
    ways = {"offline": [], "live": live, "yes": [*live, "--yes", "--earlier-writes", "repeat"]}
    for way, flags in ways.items():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("before", folder)
        code, said = demo.command("mend", *flags)
        context = f"seed {seed}, {way}:\n{Path('main.ing').read_text()}\n{said}"
        assert code in ((0,) if way == "yes" else (0, 1)), context
        assert contents(folder) == contents("before" if code else "fresh"), context
        assert demo.tool_calls in ([[], writes] if way == "yes" else [[]]), context
        yield way, code


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 250), marks=pytest.mark.slow)])
def test_mend_refuses_or_equals_a_fresh_recording_and_writes_only_after_a_yes(
    demo, monkeypatch, seeds
):
    monkeypatch.setattr(HttpProvider, "complete", answer)
    Path("tools.py").write_text(TOOLS)
    endings = Counter(ending for seed in seeds for ending in trial(demo, seed))
    print(endings)
    assert all(endings[way, code] for way in ("offline", "live") for code in (0, 1))
