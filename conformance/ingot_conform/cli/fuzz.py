"""`ingot-conform fuzz`, which tests a backend on random programs."""

import os
import random
import sys
import time
from collections.abc import Iterator

import click

from ingot_conform.cli import options
from ingot_conform.compare.events import Mode
from ingot_conform.errors import CannotJudge
from ingot_conform.fuzz import presentation
from ingot_conform.fuzz.jobs import Target
from ingot_conform.fuzz.programs.sketch import Avoided
from ingot_conform.fuzz.saving import SavedFindings
from ingot_conform.fuzz.search import Search
from ingot_conform.report.answers import SAME_BYTES, SPECS_KEPT, RunAnswer
from ingot_conform.report.rerun import rerun_command
from ingot_conform.report.views.terminal import answer_lines
from ingot_conform.suite.selection import CASES
from ingot_conform.suite.versions import NEWEST
from ingot_ref.io.text import counted, printable

_SECONDS_TO_START_AND_END = 0.8


@click.command("fuzz")
@options.backend
@click.option(
    "--seconds",
    type=click.FloatRange(min=0, min_open=True, max=10**9),
    default=60,
    show_default=True,
    metavar="N",
    help="How long the whole run may take, shrinking included.",
)
@click.option(
    "--programs", type=click.IntRange(1, 10**18), metavar="N", help="Stop after N programs."
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="The same seed gives the same programs. By default, a random seed.",
)
@click.option("--save", metavar="DIR", help="Add each finding to this suite, as a case.")
@click.option(
    "--avoid-ingot-faults",
    is_flag=True,
    help="Generate no program that Ingot 0.9.0 is known to get wrong.",
)
@options.spec
@options.compare
@click.pass_context
def command(
    context: click.Context,
    command_line: str | None,
    worker: bool,
    unsupported: tuple[str, ...],
    jobs: int,
    timeout: float,
    seconds: float,
    programs: int | None,
    seed: int | None,
    save: str | None,
    avoid_ingot_faults: bool,
    spec: str,
    compare: Mode,
) -> None:
    """Test a backend on randomly generated programs.

    Each program is run on the backend and on the reference interpreter. If they disagree, the
    program is shrunk to a small example. Unless you pass --timeout, the timeout is lowered to suit
    the speed of the backend.

    Exits 0 if nothing was found, 1 if something was, and 2 if the backend could not be tested.
    """
    saved = None if save is None else SavedFindings(save)
    avoided = Avoided(ingot_faults=avoid_ingot_faults, de_facto=compare == "spec", after=spec)
    seed = random.randrange(10**6) if seed is None else seed
    has_timeout = context.get_parameter_source("timeout") is not click.core.ParameterSource.DEFAULT
    search = Search(
        Target(command_line, worker, timeout, unsupported, compare, seed, avoided),
        seconds=seconds - min(_SECONDS_TO_START_AND_END, seconds / 4),
        programs=programs,
        adapts_timeout=not has_timeout,
    )
    name = click.style(printable(command_line or "the reference"), bold=True)
    if spec != NEWEST:
        name += f" on Runtime {spec}"
    click.echo(f"Fuzzing {name} with seed {seed}, for up to {seconds:g} seconds")
    started = time.monotonic()
    try:
        _run_with_progress(search, jobs, seconds, saved)
    except KeyboardInterrupt:
        if not search.bugs:
            raise
        click.echo("interrupted", err=True)
    finally:
        _publish(search, save, saved)
    if not search.tried:
        raise CannotJudge("the backend ran no program in the time given; raise --seconds")
    click.echo("\n" + "\n".join(_summary(search, time.monotonic() - started, save)))
    sys.exit(1 if search.bugs else 0)


def _run_with_progress(
    search: Search, jobs: int, seconds: float, saved: SavedFindings | None
) -> None:
    last = time.monotonic()
    with options.progress(seconds) as advance:

        def tick() -> None:
            nonlocal last
            previous, last = last, time.monotonic()
            if saved:
                saved.update(search.bugs)
            found = counted(len(search.bugs), "finding")
            advance(last - previous, f"seconds, {counted(search.tried, 'program')}, {found}")

        search.run(jobs, tick)


def _publish(search: Search, save: str | None, saved: SavedFindings | None) -> None:
    target = search.target
    bugs = sorted(search.bugs, key=lambda bug: bug.occurrences[0].failure.size)
    cases = list(map(presentation.case_of, bugs))
    try:
        if saved:
            saved.update(bugs)
    finally:  # Print the findings even if they cannot be saved.
        for bug, case in zip(bugs, cases, strict=True):
            rerun = save and rerun_command(
                backend=target.command,
                worker=target.worker,
                unsupported=target.unsupported,
                spec=target.avoided.after,
                compare=target.compare,
                timeout=target.timeout,
                suite=save,
                case=case.name,
            )
            click.echo("\n" + "\n".join(presentation.report(bug, case, rerun)))


def _summary(search: Search, seconds: float, save: str | None) -> Iterator[str]:
    counts, found = search.counts, len(search.bugs)
    if search.runs_nothing:
        yield "The backend cannot run even the simplest programs, so no others were tried."
    if counts["unsupported"]:
        yield f"The backend declined {counted(counts['unsupported'], 'program')}."
    if counts["skipped"]:
        yield f"Skipped {counted(counts['skipped'], 'program')} that would only repeat a finding."
    if found and save is not None:
        yield f"Saved in {printable(os.path.join(save, CASES))}."
    elif found:
        yield f"To keep them as cases, add: --seed {search.target.seed} --save DIR"
    yield from answer_lines({SPECS_KEPT: _specs_kept(search), SAME_BYTES: _same_bytes(search)})
    line = f"{counted(search.tried, 'program')} in {seconds:.1f} seconds: "
    line += f"{counts['failed']} failed, {counted(found, 'finding')}" if found else "no findings"
    yield click.style(line, fg="red" if found else "green", bold=True)


def _specs_kept(search: Search) -> RunAnswer:
    tried = counted(search.tried, "program")
    if not (against := search.counts["failed"] - search.failed_within_specs):
        return RunAnswer("yes", f"in {tried}")
    if search.target.avoided.de_facto or search.runs_nothing:
        return RunAnswer("no", f"broken in {against} of {tried}")
    why = "which may rest on de-facto rules; --compare spec leaves those out"
    return RunAnswer("not shown", f"more than bytes differ in {against} of {tried}, {why}")


def _same_bytes(search: Search) -> RunAnswer:
    tried = counted(search.tried, "program")
    if differing := search.tried - search.counts["passed"]:
        return RunAnswer("no", f"different in {differing} of {tried}")
    if search.target.avoided.de_facto:
        return RunAnswer("not shown", f"the same in {tried}, but none rests on a de-facto rule")
    return RunAnswer("yes", f"in {tried}")
