"""Why a cassette does not answer a request, and what will mend it."""

from functools import cache

from msgspec.structs import replace

from ingot_ref.formats.cassette import (
    INTERRUPTED,
    NOUNS,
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


def stale_row(miss: NoFittingRow, cassette: Cassette, keys: Redactor) -> StaleRow:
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
    """What the digest is made of, with each argument under its name."""
    parts, name = [], ""
    for label, part in request.parts():
        text = keys.message(part.decode())
        if label == "argument name":
            name = text
        else:
            parts.append((f"argument `{name}`" if label == "argument value" else label, text))
    return parts


def reason(stale: StaleRow, miss: NoFittingRow, cassette: Cassette) -> str:
    noun = NOUNS[stale.rows]
    row = f"{noun} {stale.index} of the cassette"
    if miss.row is None:
        held = f"the cassette holds {counted(stale.index, noun)}, and the run needs another"
        why = cassette.unfinished
        return f"{held}; the recorded run got no further, because {why}" if why else held
    if stale.same_request is None:
        if cassette.unfinished == INTERRUPTED:  # Later elements of a fan-out may have their rows.
            return f"{row} is of another request; the recorded run was interrupted"
        return f"{row} was recorded for a different request: {_change(miss)}"
    if stale.same_request > stale.index:
        return (
            f"{row} is of a step that is gone or comes later; this very request is "
            f"{noun} {stale.same_request}"
        )
    if miss.row.node == stale.node:
        return f"{row} has this request's digest, and was edited: {_change(miss)}"
    return f"{row} is this very request; only its node's id moved, from `{miss.row.node}`"


def _change(miss: NoFittingRow) -> str:
    """As much as the row shows. Of the rest of its request, it has only the digest."""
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
    return "more than the node's id changed, or the step is new"


def with_advice(failure: TestFailure, path: str) -> TestFailure:
    """`failure` with the command that mends the cassette at `path`, if one does."""
    return replace(failure, advice=_advice(failure, shell.quote(path)))


def _advice(failure: TestFailure, file: str) -> str | None:
    if failure.cause == "left-over":
        return f"`ingot-ref mend {file}` drops them"
    if failure.cause == "unknown-agent":
        return f"if the agent was renamed, run `ingot-ref mend --agent NAME {file}`"
    if failure.stale is None:
        return None
    if failure.stale.same_request is None:
        return f"`ingot-ref mend --live {file}` calls out only for the rows that do not fit"
    return f"`ingot-ref mend {file}` re-keys it, with no call"
