"""What must hold of the reference for every program, and for every damaged file."""

import json
from contextlib import suppress
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from msgspec.structs import replace

from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.fuzz.strategies import runs
from ingot_conform.validate import validate
from ingot_ref import (
    Cassette,
    CollectingSink,
    History,
    IngotError,
    Recorder,
    Replay,
    RunError,
    RunOptions,
    ScriptedApprovals,
    load_resumption,
    parse_ir,
)
from ingot_ref.formats.contract import EXTENSIONS
from ingot_ref.io import jsonio

FRAMING = ("runStarted", "runFinished", "runFailed", "runStopped")
CALLS = ("llm.call", "tool.call", "agent.call", "consult")
ODD_VALUES = [
    None,
    True,
    -1,
    0.5,
    2**64 - 1,
    "",
    "n0",
    "x[]",
    "../x",
    [],
    [[]],
    {},
    {"kind": "list"},
]


def drawn(strategy, count):
    """Drawing a program costs more than checking it, so the properties share the programs."""
    examples = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def keep(example):
        examples.append(example)

    keep()
    return examples


@pytest.fixture(scope="module")
def sample():
    """Hypothesis tries near copies of each program, so the fuzzer's own add variety."""
    extensions = {*EXTENSIONS} - {"resumption"}
    varied = [numbered(1, number, extensions).case.runs[0] for number in range(50, 200)]
    return drawn(runs(EXTENSIONS, missing_outputs=True), 60) + varied


def setting(run, decided=0, **changes):
    """The arguments with which to run `run`, after `decided` of its gates."""
    terms = run.terms
    options = RunOptions(
        inputs=jsonio.parse(run.inputs),
        approvals=ScriptedApprovals((terms.approvals or ())[decided:]),
        memory=jsonio.parse(run.memory or b"{}"),
        prices=terms.prices or (),
        **({} if terms.max_steps is None else {"max_steps": terms.max_steps}),
    )
    agents = {ir.agent: ir for ir in map(parse_ir, run.agents.values())}
    return {"agents": agents, "options": replace(options, **changes)}


def replay(run, resume=None, **changes):
    """The stream, and the report if the run did not fail."""
    sink, report = CollectingSink(), None
    with suppress(RunError):
        tape = Replay(jsonio.decode(run.cassette, Cassette), resume)
        report = tape.run(parse_ir(run.artifact), sink=sink, **setting(run, **changes))
    return sink.jsonl().splitlines(), report


def files_of(report):
    return report and {a.file_name: a.content for a in report.outputs.values()}


def without_reasons(stream):
    return [b"failed" if line.startswith(b'{"event":"runFailed"') else line for line in stream]


def test_a_replay_gives_the_same_bytes_every_time(sample):
    for run in sample:
        stream, report = replay(run)
        assert stream == run.golden.events
        assert (files_of(report) or {}) == run.golden.outputs


def test_a_recording_replays_to_the_stream_that_was_recorded(sample):
    for run in filter(lambda run: run.golden.events, sample):
        world, given_ = Replay(jsonio.decode(run.cassette, Cassette)), setting(run)
        options = replace(given_["options"], consultant=world)
        recorder = Recorder(parse_ir(run.artifact), provider=world, tools=world, options=options)
        live, report = CollectingSink(), None
        with suppress(RunError):
            report = recorder.run(agents=given_["agents"], sink=live)
        stream, again = replay(replace(run, cassette=jsonio.document(recorder.cassette())))
        assert without_reasons(stream) == without_reasons(live.jsonl().splitlines())
        assert files_of(again) == files_of(report)


def with_checkpoint_after(run, node_id):
    document = json.loads(run.artifact)
    (before,) = [node for node in document["nodes"] if node["id"] == node_id]
    stop = {"id": "stop", "kind": "checkpoint", "label": "stop", "resumable": True}
    document["nodes"].append({**stop, "next": before["next"]})
    before["next"] = "stop"
    return replace(run, artifact=jsonio.as_given(document))


def stoppable(run):
    """`run` with a checkpoint after each top-level node in turn. A gate stays with its call."""
    document = json.loads(run.artifact)
    nodes, node_id = {node["id"]: node for node in document["nodes"]}, document["entry"]
    while node_id and run.golden.events:
        if nodes[node_id]["kind"] != "approval":
            yield with_checkpoint_after(run, node_id)
        node_id = nodes[node_id]["next"]


def unframed(stream):
    return [line for line in stream if json.loads(line)["event"] not in FRAMING]


def test_the_halves_of_a_run_stopped_anywhere_add_up_to_the_whole(sample, tmp_path):
    resumed = 0
    for run in (variant for plain in sample[::4] for variant in stoppable(plain)):
        whole, report = replay(run)
        first, stopped = replay(run, stop_at="stop")
        if stopped is None:
            assert first == whole
            continue
        (tmp_path / "snapshot").write_bytes(jsonio.document(stopped.resumption))
        decided = sum(line.startswith(b'{"event":"approvalDecided"') for line in first)
        snapshot = load_resumption(tmp_path / "snapshot")
        second, ended = replay(run, snapshot, decided=decided, inputs={}, memory=stopped.memory)
        assert unframed(first) + unframed(second) == unframed(whole)
        assert (second[-1], files_of(ended)) == (whole[-1], files_of(report))
        assert (ended and ended.memory) == (report and report.memory)
        resumed += 1
    assert resumed > 100


def runs_within(run):
    """Each agent's document with its own events, callees first."""
    documents = {d["agent"]: d for d in map(json.loads, [run.artifact, *run.agents.values()])}
    running = []
    for event in map(json.loads, run.golden.events):
        running += [[]] if event["event"] == "runStarted" else []
        running[-1].append(event)
        if event["event"] in FRAMING[1:]:
            own = running.pop()
            yield documents[own[0]["agent"]], own


def test_no_call_is_made_past_a_budget(sample):
    tripped = 0
    for document, events in (pair for run in sample for pair in runs_within(run)):
        budget, steps, tokens = document["budget"], 0, 0
        for event in events:
            steps += event.get("kind") in CALLS
            if event["event"] not in ("nodeStarted", "runFailed"):
                assert steps <= budget.get("steps", steps)
            if event["event"] != "runFailed":
                assert tokens <= budget.get("tokens", tokens)
            if event["event"] == "modelCall":
                tokens += event["usage"]["inputTokens"] + event["usage"]["outputTokens"]
        tripped += steps > budget.get("steps", steps) or tokens > budget.get("tokens", tokens)
    assert tripped


def test_no_effect_takes_place_without_a_rule_and_any_approval_that_it_needs(sample):
    seen = set()
    for document, events in (pair for run in sample for pair in runs_within(run)):
        nodes, granted = {node["id"]: node for node in document["nodes"]}, []
        for event in events:
            effects = nodes.get(event.get("node"), {}).get("effects", [])
            if event["event"] == "approvalDecided" and event["allowed"]:
                granted += effects
            elif event["event"] in ("toolCall", "agentCall", "consultationAsked", "fallbackTaken"):
                for effect in set(effects) - {"model_access"}:
                    rule = document["policy"][effect.replace("secret_access", "secrets")]
                    assert rule["decision"] == "allow" or effect in granted
                    assert rule["decision"] != "deny"
                    seen.add(rule["decision"])
    assert seen == {"allow", "requireApproval"}


def write_record(run, folder):
    history = History(folder)
    with suppress(RunError), history.record() as record:
        tape = Replay(jsonio.decode(run.cassette, Cassette))
        record.finish(tape.run(parse_ir(run.artifact), sink=record, **setting(run)))
    return history, record


def test_every_stream_and_record_validates_against_its_document(sample, tmp_path):
    for number, run in enumerate(sample):
        if run.golden.events:
            folder = tmp_path / str(number)
            folder.mkdir()
            stream = b"".join(line + b"\n" for line in run.golden.events)
            contents = {"main.ir.json": run.artifact, "events.jsonl": stream, **run.agents}
            for name, data in contents.items():
                (folder / name).write_bytes(data)
            record = write_record(run, folder)[1].path
            document = None if "ill-formed" in run.terms.accepts else folder / "main.ir.json"
            summary = validate(folder / "events.jsonl", record, ir=document)
            assert summary.valid, summary


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(data, random):
    """Cut short, with a byte changed, or with a part dropped, replaced or taken from elsewhere."""
    at, how = random.randrange(len(data)), random.randrange(7)
    if how < 2:
        return data[:at] + (bytes([random.randrange(256)]) + data[at + 1 :]) * how
    document = json.loads(data)
    (owner, key), (other, other_key) = random.choices(list(places(document)), k=2)
    if how == 2:
        del owner[key]
    else:
        owner[key] = random.choice([*ODD_VALUES, *[json.loads(json.dumps(other[other_key]))] * 6])
    return json.dumps(document).encode()


@pytest.fixture
def random():
    return Random(1)


@pytest.mark.parametrize("file", ["artifact", "cassette"])
def test_a_damaged_document_or_cassette_raises_only_our_errors(sample, file, random):
    finished = []
    for run in sample * 4:
        with suppress(IngotError):
            finished.append(replay(replace(run, **{file: damaged(getattr(run, file), random)}))[1])
    # Some damage must get past the parser, or the interpreter was not tried.
    assert any(finished) and not all(finished)


def test_a_damaged_snapshot_raises_only_our_errors(sample, tmp_path, random):
    path, refused = tmp_path / "snapshot.json", 0
    for run in (variant for plain in sample for variant in list(stoppable(plain))[-2:-1]):
        stopped = replay(run, stop_at="stop")[1]
        for _ in range(3 if stopped else 0):
            path.write_bytes(damaged(jsonio.document(stopped.resumption), random))
            try:
                replay(run, load_resumption(path), inputs={})
            except IngotError:
                refused += 1
    assert refused


def test_a_damaged_record_raises_only_our_errors(sample, tmp_path, random):
    for run in filter(lambda run: run.golden.events, sample):
        history, record = write_record(run, tmp_path)
        with open(record.path, "rb") as file:
            lines = file.read().splitlines()
        at = random.choice([0, -1, random.randrange(len(lines))])
        lines[at] = damaged(lines[at], random)
        with open(record.path, "wb") as file:
            file.write(b"\n".join(lines))
        listing = history.list()
        assert len(listing.runs) + len(listing.faults) == 1
        with suppress(IngotError):
            history.show(record.id)
        with suppress(IngotError):
            validate(record.path)
        history.delete(record.id)
