"""What `ingot-ref mend` did, or why it could not."""

from collections import Counter
from collections.abc import Collection, Iterator

from ingot_ref.cli.mend.flags import MendFlags
from ingot_ref.formats.cassette import CALL_NAMES, AnyRow, Consultation, RowList, ToolExchange
from ingot_ref.interpreter.protocols import Question, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.text import counted
from ingot_ref.project.mending.live import Spending
from ingot_ref.project.mending.mender import Mender
from ingot_ref.project.mending.recordings import Obstacle
from ingot_ref.project.mending.run import Call, MendingRun, NoRow
from ingot_ref.project.testing import views
from ingot_ref.project.testing.results import TestFailure, TranscriptChange
from ingot_ref.project.testing.stale import shown_parts
from ingot_ref.project.testing.tester import Tester
from ingot_ref.project.transcripts.narrator import cost_of
from ingot_ref.usage import NO_USAGE, Usage

INDENT = " " * 7
UNKNOWN_MEMORY = [
    "it has no transcript to say which stored memory its run started from",
    "pass --memory FILE with those values, or --no-memory if it started from the initial ones",
]
FINISHED_INSTEAD = [
    "its run is meant to fail, and now finishes",
    "--keep-answers keeps the recorded answers; to test the new run, record it again",
]
STEPS_REMOVED_TOO = [
    "requests changed and steps were removed, so it is unclear which answer belongs to which step",
    "mend one edit at a time, and use --keep-answers only for the one that changes requests",
]
_MOST_CHANGES = 12
_OBSTACLES: dict[Obstacle, str] = {
    "request": "a request is new or has changed",
    "signature": "an answer is out of date: the model asked for, its type or its effects changed",
    "unknown-model": "the agent asks for a different model than the one that answered",
    "type": "a recorded answer no longer fits its type",
    "writes": "a tool's answer may be out of date, since the writes before it changed",
    "ambiguous": "it is unclear which recorded answer belongs to this step",
    "failure": "a call failed in the recording, and no fallback absorbs that now",
    "refused": "a request must be asked again",
}
_MAY_KEEP_THE_ANSWER = ("request", "signature", "unknown-model")


def mended(
    name: str,
    mender: Mender,
    played: MendingRun,
    changes: list[TranscriptChange],
    flags: MendFlags,
) -> Iterator[str]:
    """Yield the lines for a mended cassette: the answers kept, and how the run has changed."""
    own = [old for source in played.recordings if source.is_own for old in source.rows]
    kept = len([old for old in own if old.is_taken])
    counts = [f"{counted(kept, 'answer')} kept"]
    if played.kept_anyway:
        counts.append(f"{len(played.kept_anyway)} of them under a changed request")
    if new := sum(played.cassette.counts) - kept:
        counts.append(f"{new} new")
    if played.unused and len(mender.versions) == 1:
        counts.append(f"{len(played.unused)} dropped")
    yield f"{'would mend' if flags.dry_run else 'mended'} {name}  ({', '.join(counts)})"
    if mender.entries[0]:
        lines = list(_behaviour(changes)) or ["the run does what it did before"]
    else:
        lines = ["it gets its first transcript, so there is no earlier run to compare with"]
        lines += [f"dropped {_described(old.row)}" for old in played.unused[:_MOST_CHANGES]]
    inputs = mender.versions[0].cassette.inputs.keys() - played.cassette.inputs.keys()
    for key in sorted(inputs):
        if flags.new_names.get(key) in played.cassette.inputs:
            lines.append(f"the input `{key}` is now `{flags.new_names[key]}`")
        else:
            lines.append(f"the agent no longer takes the input `{key}`")
    yield from (views.shortened(INDENT + line) for line in lines)


def _behaviour(changes: list[TranscriptChange]) -> Iterator[str]:
    """Yield a line for each kind of change on each source line, and a diff of the run's results."""
    steps = Counter(_located(change) for change in changes if not change.is_of_the_result)
    for line, count in list(steps.items())[:_MOST_CHANGES]:
        yield line if count == 1 else f"{line} ({count} times)"
    if len(steps) > _MOST_CHANGES:
        yield f"and {len(steps) - _MOST_CHANGES} more, which `git diff` shows in the transcript"
    for change in changes:
        if change.is_of_the_result:
            yield _located(change)
            yield from (f"  {line}" for line in change.diff if line.startswith(("-", "+")))


def _located(change: TranscriptChange) -> str:
    place = change.place
    if place is None or place.file is None:
        return change.summary
    return f"{'before ' if change.is_gone else ''}{place.file}:{place.line}: {change.summary}"


def spent(spendings: Collection[Spending], tester: Tester) -> str:
    """Return the calls, tokens and cost in words."""
    calls = sum((spending.calls for spending in spendings), Counter[RowList]())
    usage: dict[str, Usage] = {}
    for spending in spendings:
        for model, used in spending.usage.items():
            usage[model] = usage.get(model, NO_USAGE) + used
    parts = [counted(calls[kind], noun) for kind, noun in CALL_NAMES.items() if calls[kind]]
    if usage:
        total = sum(usage.values(), NO_USAGE)
        parts.append(f"{total.input_tokens:,} tokens in and {total.output_tokens:,} out")
    if cost := cost_of(usage, tester.options):
        parts.append(cost)
    return ", ".join(parts) or "nothing"


def refusal(names: list[str], why: list[str]) -> list[str]:
    """Return the lines for cassettes that were left unchanged for one reason."""
    (name, *others), (first, *more) = names, why
    if others:
        more.append(views.same_in(others))
    return [f"FAIL   {name} is left as it was: {first}", *(INDENT + line for line in more)]


def no_row(
    missed: NoRow, changes: list[TranscriptChange], tester: Tester, flags: MendFlags
) -> list[str]:
    """Return why a call gets no recorded answer, how it changed, and the command to run next."""
    call, obstacle = missed.call, missed.obstacle
    places = [tester.lines.place(*site) for site in call.stack]
    lines = explained(TestFailure("stale", _OBSTACLES[obstacle], places, changes=changes))
    if obstacle == "request" and places[-1:] != [change.place for change in changes[-1:]]:
        lines += views.request_lines(shown_parts(call.request, tester.keys))
    lines.append(f"`{flags.command_with('--live')}` asks again")
    if missed.row and obstacle in _MAY_KEEP_THE_ANSWER and not flags.keep_answers:
        command = flags.command_with("--keep-answers")
        lines.append(f"if the old answer still serves, `{command}` keeps it")
    return lines


def explained(failure: TestFailure) -> list[str]:
    return list(views.explanation(failure))


def failed_run(failure: TestFailure, is_own_failure: bool) -> list[str]:
    lines = explained(failure)
    if failure.cause == "inputs":
        lines.append(
            "add --rename OLD=NEW for a renamed input, or --input NAME=VALUE for a new one"
        )
    elif is_own_failure and failure.places:
        lines.append("if the run is meant to fail, add --failing; otherwise correct the agent")
    return lines


def fails_sooner(failure: TestFailure, played: MendingRun) -> list[str]:
    first, *lines = explained(failure)
    lines += [f"not reached: {_described(old.row)}" for old in played.unused[:_MOST_CHANGES]]
    advice = "if that is the failure to test, add --failing, which drops those answers"
    return [f"the run may fail sooner than it did: {first}", *lines, advice]


def step(call: Call, tester: Tester) -> str:
    """Return who is asked, and at which source line."""
    request, whom = call.request, "the model"
    if isinstance(request, ToolInvocation):
        whom = f"the tool `{request.tool.name}`"
    elif isinstance(request, Question):
        whom = "a person"
    return views.shortened(f"{whom} at {tester.lines.place(*call.stack[-1])}")


def _described(row: AnyRow) -> str:
    if isinstance(row, Consultation):
        return f"the answer to the question `{row.question}`"
    if isinstance(row, ToolExchange):
        return f"a result of `{row.tool}`"
    text = jsonio.compact(row.value).decode()
    return f"the model's answer {text if len(text) <= 60 else text[:60] + '…'}"
