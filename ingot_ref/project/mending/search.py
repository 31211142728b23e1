"""The run that lacks the fewest answers, found with no call."""

from msgspec import UNSET

from ingot_ref.errors import ReplayMismatch
from ingot_ref.formats.cassette import AnyRow
from ingot_ref.hosts.rows import row_of
from ingot_ref.interpreter.protocols import (
    Completion,
    CompletionRequest,
    Question,
    Request,
    ToolInvocation,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.project.mending.run import MendingJob, MendingRun
from ingot_ref.project.testing.call_stack import Site

_MOST_TRIES = 64
_BLANKS: tuple[Json, ...] = ("", [], 0, 0.0, False, None, {})


def best_offline_run(job: MendingJob) -> tuple[MendingRun, dict[Site, str]]:
    """The best run, and the old node of each step in it. Past a miss, it goes on with a guess.

    Where two old steps made one request, either's answer is right for a new step that makes it.
    But later requests may hold that answer, and then only one choice lets them fit.
    """
    pinned: dict[Site, str] = {}
    best = MendingRun(job, pinned, _guess).play()
    choices = best.old_rows.other_choices()
    for _ in range(_MOST_TRIES):
        if not any(_shortfall(best)) or (choice := next(choices, None)) is None:
            break
        pins = pinned | dict([choice])
        other = MendingRun(job, pins, _guess).play()
        if _shortfall(other) < _shortfall(best):
            best, pinned, choices = other, pins, other.old_rows.other_choices()
    return best, pinned


def _shortfall(played: MendingRun) -> tuple[bool, int]:
    """Whether it ends the wrong way, and then its misses: a run that is cut short has few."""
    return (played.error is not None) != played.job.must_fail, len(played.misses)


def _guess(played: MendingRun, request: Request) -> AnyRow:
    """The step's old answer or a blank one, to see what else the run would ask."""
    old = played.old_rows.displaced_by(request)
    values = [getattr(old, "value", None), *_BLANKS]
    match request:
        case Question():
            answer = getattr(old, "answer", "")
            is_offered = answer in request.choices or not request.choices
            stand_in: object = answer if is_offered else request.choices[0]
        case CompletionRequest():
            stand_in = Completion(_first_of_type(played, values, request.response_type))
        case ToolInvocation():
            stand_in = _first_of_type(played, values, request.tool.signature.result)
    row = row_of(request, stand_in)
    assert row
    return row


def _first_of_type(played: MendingRun, values: list[Json], type_text: str) -> Json:
    for value in values:
        if value is not UNSET and not played.types.mismatch(value, type_text):
            return value
    raise ReplayMismatch("no answer of this type is at hand")
