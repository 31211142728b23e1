"""What `ingot-ref mend` did, or why it could not."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from ingot_ref.cli.terminal import say
from ingot_ref.errors import InputError
from ingot_ref.formats.cassette import NOUNS
from ingot_ref.interpreter.protocols import Question, ToolInvocation
from ingot_ref.io import shell
from ingot_ref.io.text import counted
from ingot_ref.project.mending.mender import MendingResult
from ingot_ref.project.mending.run import MendingRun, Miss
from ingot_ref.project.testing import views
from ingot_ref.project.testing.rows import list_for
from ingot_ref.project.testing.stale import shown_parts
from ingot_ref.project.testing.tester import Tester

_INDENT = " " * 7
_MEMORY = "memory began from its initial values; if the recording did not, pass --memory FILE"


def mended(name: str, played: MendingRun, is_dry_run: bool) -> Iterator[str]:
    rows, new = played.old_rows.rows, Counter(list_for(miss.request) for miss in played.misses)
    kept = [old for old in rows if old.is_taken and not old.is_from_journal]
    counts = {
        "kept": len(kept) - played.rekeyed,
        "re-keyed": played.rekeyed,
        "dropped": len(played.old_rows.unused),
        "from an earlier try": len([old for old in rows if old.is_taken and old.is_from_journal]),
    }
    calls = {"model call": new["interactions"], "tool call": new["toolCalls"]}
    calls["question"] = new["consultations"]
    done = ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "no rows"
    made = ", ".join(counted(count, what) for what, count in calls.items() if count) or "no call"
    yield f"{'would mend' if is_dry_run else 'mended'} {name}  ({done}; {made})"
    yield from (f"{_INDENT}dropped {rows}" for rows in _unused(played))
    for input_name in sorted(played.job.cassette.inputs.keys() - played.cassette.inputs.keys()):
        yield f"{_INDENT}dropped the input `{input_name}`, which the agent no longer takes"
    if counts["dropped"] and _may_lack_memory(played):
        yield _INDENT + _MEMORY


def say_why_not(name: str, outcome: MendingResult, tester: Tester) -> None:
    played, failure = outcome.played, outcome.failure
    if failure:
        first, *lines = views.explanation(failure)
        if isinstance(played.error, InputError):
            lines.append("give each new input as --input NAME=VALUE")
        elif failure.cause == "run" and played.error and not played.misses:
            lines.append("if the run is meant to fail, pass --failing")
    elif not outcome.is_guessed:
        first = f"the run may fail sooner than it did: {tester.keys.message(str(played.error))}"
        lines = [f"not asked for: {rows}" for rows in _unused(played)]
        lines.append("if that is the failure to test, --failing drops those rows")
    else:
        first, lines = "a request has no row", [*_lacking(played, tester)]
        if played.misses[0].has_failed_row:
            first = "a request's row is a failure, or of another type, and no fallback absorbs it"
        lines.append(f"`ingot-ref mend --live {shell.quote(name)}` calls out for what is lacking")
    say(f"FAIL   {name} is left as it was: {first}")
    for line in lines:
        say(_INDENT + line)


def step(miss: Miss, tester: Tester) -> str:
    request, whom = miss.request, "the model"
    if isinstance(request, ToolInvocation):
        whom = f"the tool `{request.tool.name}`"
    elif isinstance(request, Question):
        whom = "a person"
    return views.shortened(f"{whom} at {tester.lines.place(*miss.stack[-1])}")


def _lacking(played: MendingRun, tester: Tester) -> Iterator[str]:
    first, *later = played.misses
    yield from views.source_lines(tester.lines.place(*site) for site in first.stack)
    yield from views.request_lines(first.request.node, shown_parts(first.request, tester.keys))
    if _may_lack_memory(played):
        yield _MEMORY
    before = played.fitted_before_a_miss
    after = len([old for old in played.old_rows.rows if old.is_taken]) - before
    yield f"rows that fit before it: {before}"
    yield "what follows may depend on its answer, so this is a guess, with an old or a blank one:"
    yield f"  rows that fit after it: {after}"
    for what, times in Counter(step(miss, tester) for miss in later).items():
        yield f"  no row for {counted(times, 'request')} to {what}"
    if played.error:
        yield "  the run ends early, so later requests are not known"
    yield from (f"  not asked for: {rows}" for rows in _unused(played))


def _unused(played: MendingRun) -> Iterator[str]:
    unused = played.old_rows.unused
    for (rows, node), group in groupby(unused, lambda old: (old.rows, old.row.node)):
        first, *others = (old.index for old in group)
        more = f" and {len(others)} more" if others else ""
        yield f"{NOUNS[rows]} {first}{more}, of the old node `{node}`"


def _may_lack_memory(played: MendingRun) -> bool:
    return bool(played.job.ir.persistent) and not played.job.options.memory
