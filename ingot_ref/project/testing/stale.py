"""Explaining why a cassette does not answer a request, and which command mends it."""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import listing
from ingot_ref.formats.cassette import (
    CALL_NAMES,
    INTERRUPTED,
    Cassette,
    Consultation,
    Interaction,
    ToolExchange,
    digest_of,
    lists_of,
)
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import NoFittingRow
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io import shell
from ingot_ref.io.text import counted
from ingot_ref.project.testing.results import StaleRow, TestFailure
from ingot_ref.project.testing.rows import Digests, list_for
from ingot_ref.project.transcripts.failures import why_unfinished


def stale_row(miss: NoFittingRow, cassette: Cassette, keys: Redactor) -> StaleRow:
    """Return a description of the request that the cassette did not answer."""
    request, name = miss.request, list_for(miss.request)
    rows, digests_at = lists_of(cassette)[name], cache(Digests(request).at)
    unplayed = range(miss.index, len(rows))
    same = next((at for at in unplayed if digest_of(rows[at]) in digests_at(rows[at].node)), None)
    return StaleRow(
        rows=name,
        index=miss.index,
        node=request.node,
        request=shown_parts(request, keys),
        recorded_node=miss.row.node if miss.row else None,
        same_request=same,
    )


def shown_parts(request: Request, keys: Redactor) -> list[tuple[str, str]]:
    """Return the parts of a request as labels and texts, with secrets redacted."""
    parts, name = [], ""
    for label, part in request.parts():
        text = keys.message(part.decode())
        if label == "argument name":
            name = text
        else:
            parts.append((f"argument `{name}`" if label == "argument value" else label, text))
    return parts


def reason(stale: StaleRow, miss: NoFittingRow, cassette: Cassette) -> str:
    """Return the message for a request that the cassette did not answer."""
    noun = CALL_NAMES[stale.rows]
    if miss.row is None:
        held = f"the cassette holds {counted(stale.index, noun)}, and the run needs another"
        why = why_unfinished(cassette)
        return f"{held}; the recorded run got no further, because {why}" if why else held
    if stale.same_request is None:
        if cassette.unfinished == INTERRUPTED:  # Later elements of a fan-out may have their rows.
            return f"the cassette has no answer to this {noun}; the recorded run was interrupted"
        return f"the cassette was recorded for a different request: {_change(miss)}"
    if stale.same_request > stale.index:
        return f"this {noun} is unchanged, but a step before it is gone or now comes later"
    if miss.row.node == stale.node:
        return f"the cassette's row for this {noun} was edited: {_change(miss)}"
    return f"this {noun} is unchanged, but steps were added or removed before it"


def _change(miss: NoFittingRow) -> str:
    """Return what changed, as far as the row shows.

    It holds only a digest of most of its request.
    """
    match miss.row, miss.request:
        case Interaction(response_type=old), CompletionRequest(response_type=new) if old != new:
            return f"it asked for `{old}`, and the run asks for `{new}`"
        case ToolExchange(tool=old), ToolInvocation(tool=tool) if old != tool.name:
            return f"it called `{old}`, and the run calls `{tool.name}`"
        case ToolExchange(), _:
            return "the arguments, the result type or the agent's name changed"
        case Consultation(question=old), Question(text=new) if old != new:
            return f"its question was `{old}`"
        case Consultation(), _:
            return "the choices or the context changed"
    return "the prompt or its context changed, or the step is new"


def with_advice(
    failure: TestFailure, path: str, project: str | None = None, is_unbuilt: bool = False
) -> TestFailure:
    """Return `failure` with the command that mends the cassette at `path`, if one does.

    `project` is given if the commands would not find it from the cassette.
    """
    flags = ["--no-build"] if is_unbuilt else []
    target = shell.join([*flags, *(["--project", project] if project else []), path])
    if failure.cause == "transcript":
        command = shell.join([*flags, *([project] if project else []), path])
        advice = f"if the change is meant, `ingot-ref test --update {command}` accepts it"
        return replace(failure, advice=advice)
    return replace(failure, advice=_advice(failure, target))


def _advice(failure: TestFailure, target: str) -> str | None:
    if failure.cause == "left-over":
        flag = "--failing " if failure.places else ""
        return f"if that is meant, `ingot-ref mend {flag}{target}` drops the unused answers"
    if failure.cause == "unknown-agent":
        return f"if the agent was renamed, run `ingot-ref mend --agent NEW_NAME {target}`"
    if failure.cause == "conflict":
        return f"`ingot-ref mend {target}` resolves them, with the answers of both sides"
    if failure.cause == "inputs":
        return (
            f"if an input was renamed, run `ingot-ref mend --rename OLD=NEW {target}`; to give "
            "one a value, pass --input NAME=VALUE to that command"
        )
    if failure.cause == "unreadable":
        return "correct or restore the file; a deleted transcript is written again by --update"
    if failure.stale and failure.stale.same_request is not None:
        return f"`ingot-ref mend {target}` keeps each answer that is still valid, and calls nothing"
    if failure.stale or (failure.changes and failure.cause == "stale"):
        return f"`ingot-ref mend --live {target}` asks again only for what has changed"
    return None


def with_unused_inputs(failure: TestFailure, recorded: Iterable[str], ir: AgentIr) -> TestFailure:
    """Return `failure`, naming any recorded inputs that the agent no longer takes."""
    unused = set(recorded) - ir.inputs.keys()
    if not unused or ir.inputs.keys() <= set(recorded):
        return failure
    return replace(
        failure, message=f"{failure.message}; the cassette has {listing(unused)} instead"
    )
