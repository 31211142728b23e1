"""One request, answered with some sides taken. Call it inside `side.taken`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from contrary.side import Object, Side
from ingot_conform.suite.case import Run
from ingot_ref import (
    Artifact,
    Cassette,
    CollectingSink,
    IngotError,
    Replay,
    Resumption,
    RunOptions,
    RunReport,
    ScriptedApprovals,
    errors,
    limits,
    parse_ir,
)
from ingot_ref.formats import contract
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_parsed = lru_cache(4096)(parse_ir)


@dataclass(frozen=True)
class Spelling:
    """How JSON is written. The defaults are Ingot's."""

    event_separators: tuple[str, str] = (",", ":")
    indent: int | None = 2
    ensure_ascii: bool = False


@dataclass
class Answer:
    stderr: bytes
    failed: bool
    outputs: dict[str, bytes] = field(default_factory=dict)
    hand_back: bytes | None = None
    snapshot: Resumption | None = None


def answer(run: Run, resume: Resumption | None, sides: Sequence[Side]) -> Answer:
    """`run` has no golden, and its `memory` is all that the run starts from."""
    sink, report, error = CollectingSink(), None, None
    try:
        for side in sides:
            run = side.request(run) if side.request else run
        report = _replay(run, resume, sink)
    except IngotError as failure:
        error = failure
    spelling = Spelling(**{key: side.spelling[key] for side in sides for key in side.spelling})
    stream = _reworded(jsonio.parse(b"[%b]" % b",".join(sink.jsonl().splitlines())), error, sides)
    for side in sides:
        stream = side.events(stream, run, error) if side.events else stream
    spell = partial(json.dumps, ensure_ascii=spelling.ensure_ascii)
    lines = [spell(event, separators=spelling.event_separators) for event in stream]
    if report is None:
        return Answer(_joined([*lines, f"error: {_text(error, sides)}"]), failed=True)
    lines += [f"{model} has no price: {why}" for model, why in report.unpriced.items()]
    outputs = () if report.resumption else report.outputs.values()
    files = {output.file_name: _content(output, spelling, sides) for output in outputs}
    hand_back = jsonio.document(contract.HandBack(report.memory, sorted(report.unpriced)))
    return Answer(_joined(lines), False, files, hand_back, report.resumption)


def _replay(run: Run, resume: Resumption | None, sink: CollectingSink) -> RunReport:
    terms = run.terms
    if terms.contract not in (None, contract.PLAIN):
        raise errors.FormatError(f"contract {terms.contract} is not implemented")
    options = RunOptions(
        inputs=jsonio.parse(run.inputs),
        approvals=ScriptedApprovals(terms.approvals or ()),
        max_steps=limits.DEFAULT_STEPS if terms.max_steps is None else terms.max_steps,
        memory=jsonio.parse(run.memory or b"{}"),
        stop_at=terms.stop_at,
        prices=terms.prices or (),
    )
    agents = {ir.agent: ir for ir in map(_parsed, run.agents.values())}
    replay = Replay(jsonio.decode(run.cassette, Cassette), resume)
    return replay.run(_parsed(run.artifact), agents=agents, sink=sink, options=options)


def _text(error: IngotError | None, sides: Sequence[Side]) -> str:
    cause = error and error.root_cause
    texts = (text for s in sides for kind, text in s.wording.items() if isinstance(cause, kind))
    return next(texts, str(error))


def _reworded(
    stream: list[Object], error: IngotError | None, sides: Sequence[Side]
) -> list[Object]:
    for event in reversed(stream):
        if event["event"] != "runFailed":
            break
        event["reason"] = _text(error, sides)
    return stream


def _content(output: Artifact, spelling: Spelling, sides: Sequence[Side]) -> bytes:
    changes = [side.output for side in sides if side.output]
    if not output.file_name.endswith(".json") or (spelling == Spelling() and not changes):
        return output.content
    value = jsonio.parse(output.content)
    for change in changes:
        value = _everywhere(change, value)
    text = json.dumps(value, indent=spelling.indent, ensure_ascii=spelling.ensure_ascii)
    return _joined([text])


def _everywhere(change: Callable[[Json], Json], value: Json) -> Json:
    if isinstance(value, dict):
        value = {key: _everywhere(change, item) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_everywhere(change, item) for item in value]
    return change(value)


def _joined(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
