"""`ingot-conform` with no subcommand: judge a backend on a suite."""

import os
import re
import sys
from typing import Any

import click
from msgspec.structs import replace

from ingot_conform.backend import Backend
from ingot_conform.backend.request_files import check_nameable
from ingot_conform.cli import options, outputs
from ingot_conform.compare.events import Mode
from ingot_conform.errors import CannotJudge
from ingot_conform.judge.pool import run_all
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.baseline import Baseline, apply_baseline, load_baseline, update_baseline
from ingot_conform.report.model import Report
from ingot_conform.report.rerun import rerun_command
from ingot_conform.suite import selection as suites
from ingot_conform.suite.case import Case
from ingot_conform.suite.clauses import BASES, Basis
from ingot_conform.suite.streams import FREE_FIELDS
from ingot_conform.trial import try_case
from ingot_ref.formats import contract
from ingot_ref.io import jsonio, shell
from ingot_ref.io.text import counted, escaped_path, printable


def _shard(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N")
    return int(match[1]), int(match[2])


def _colour(context: click.Context, option: click.Parameter, when: str) -> None:
    unwanted = False if os.environ.get("NO_COLOR") else None
    context.color = {"always": True, "never": False}.get(when, unwanted)


@click.command()
@options.backend
@options.suite
@options.cases
@click.option(
    "--clause",
    "clauses",
    metavar="GLOB",
    multiple=True,
    help="Select the cases that test a rule, by its id. `coverage` lists the ids. May be repeated.",
)
@click.option(
    "--basis",
    type=click.Choice(BASES),
    help="Select cases by what demands them: a spec, Ingot's own behaviour (de-facto), or nothing "
    "but good sense (advice).",
)
@click.option(
    "--shard",
    metavar="I/N",
    default="1/1",
    callback=_shard,
    help="Split the cases into N parts and run part I. `report` merges the results.",
)
@options.spec
@options.compare
@click.option(
    "--live",
    is_flag=True,
    help="Also run the live cases, in which the backend calls scripted model and tool servers on "
    "127.0.0.1. They need no real key.",
)
@click.option("--strict", is_flag=True, help="Count an unsupported case as a failure.")
@click.option(
    "--baseline",
    metavar="FILE",
    help="A TOML file of known failures. The cases that it lists do not fail the run.",
)
@click.option(
    "--update-baseline",
    "update",
    is_flag=True,
    help="Create the --baseline file, or update it to match this run.",
)
@click.option("--fail-fast", "-x", is_flag=True, help="Stop at the first new failure.")
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Run each case N times, and require the same bytes each time.",
)
@click.option(
    "--keep",
    metavar="DIR",
    help="Keep each case's request and output in this folder, with a rerun.sh that runs it again.",
)
@outputs.flags
@click.option("--label", metavar="NAME", help="A short name for the backend, in reports.")
@click.option(
    "--list", "only_list", is_flag=True, help="List the selected cases without running them."
)
@click.option(
    "--export", metavar="DIR", help="Copy the selected cases to this folder without running them."
)
@click.option(
    "--adapter",
    metavar="FILE",
    help="Act as a backend: run the request in FILE on the reference interpreter.",
)
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    callback=_colour,
    expose_value=False,
    help="When to use colour.",
)
@click.version_option(package_name="ingot-ref")
@click.pass_context
def command(
    context: click.Context,
    /,
    suite: str | None,
    globs: tuple[str, ...],
    clauses: tuple[str, ...],
    basis: Basis | None,
    shard: tuple[int, int],
    only_list: bool,
    export: str | None,
    adapter: str | None,
    **settings: Any,
) -> None:
    """Run test cases on an Ingot runtime (the backend), and report what it gets wrong.

    \b
    Examples:
      ingot-conform --backend "node adapter.mjs" --case models/prose
      ingot-conform --backend "ingot conform --adapter" --html report.html

    \b
    The backend command is run with one more argument, the path of a JSON request:
      {"conformance": "0.1", "artifact": PATH, "cassette": PATH, "inputs": {...}, "outDir": PATH}
    It must write events to stderr, one on each line, and output files to outDir,
    and exit 0 only if the run finished.

    Exits 0 if no case fails apart from those in the baseline, 1 if one does or the baseline is out
    of date, and 2 if the backend could not be tested.
    """
    if context.invoked_subcommand:
        return _refuse_misplaced_options(context)
    if adapter is not None:
        from ingot_ref.adapter import main

        context.exit(main(adapter))
    if settings["live"]:
        from ingot_conform.live.cases import live_cases, may_take_seconds
        from ingot_conform.live.stage import waiting_runs

        entries = live_cases(suite, globs, clauses, basis, wire=export is None)
        if context.get_parameter_source("jobs") is click.core.ParameterSource.DEFAULT:
            settings["jobs"] *= 2  # A live case spends much of its time waiting.
            settings["scheduling"] = {"goes_first": may_take_seconds, "waiting": waiting_runs}
    else:
        entries = suites.select(suites.find_cases(suite), globs, clauses, basis)
    entries = suites.of_version(entries, settings["spec"])
    if settings["compare"] == "spec":
        entries = suites.of_the_specs(entries)
    entries = suites.shard(entries, *shard)
    if only_list:
        return _list(entries, settings["as_json"])
    if export is not None:
        return _export(entries, export, settings["spec"])
    return _check(entries, suite, shard, **settings)


def _refuse_misplaced_options(context: click.Context) -> None:
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "")
        if option.expose_value and given is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"put {option.opts[0]} after `{context.invoked_subcommand}`")


def _check(
    entries: list[suites.Entry],
    suite: str | None,
    shard: tuple[int, int],
    *,
    command_line: str | None,
    worker: bool,
    unsupported: tuple[str, ...],
    jobs: int,
    timeout: float,
    spec: str,
    compare: Mode,
    live: bool,
    strict: bool,
    baseline: str | None,
    update: bool,
    fail_fast: bool,
    repeat: int,
    keep: str | None,
    label: str | None,
    scheduling: dict[str, Any] | None = None,
    **forms: Any,
) -> None:
    outputs.check(forms, inputs=[baseline] if baseline else [])
    if update and baseline is None:
        raise click.UsageError("--update-baseline needs --baseline FILE")
    if update and fail_fast:
        raise click.UsageError("--update-baseline needs every failure, so leave out --fail-fast")
    if keep is not None:
        check_nameable(os.path.abspath(keep))
    known = Baseline()
    if baseline is not None and os.path.exists(baseline):
        known = load_baseline(baseline, spec)
    elif baseline is not None and not update:
        raise CannotJudge(f"{baseline}: no such file; --update-baseline creates it")
    rerun = rerun_command(
        backend=command_line,
        suite=suite,
        worker=worker,
        unsupported=unsupported,
        live=live,
        strict=strict,
        spec=spec,
        compare=compare,
        timeout=timeout,
        repeat=repeat,
    )
    failures: list[str] = []

    def is_new_failure(result: CaseResult) -> bool:
        return result.falls_short(strict) and result.case not in known.failures

    def try_one(case: Case) -> CaseResult:
        result = try_case(backend, case, compare=compare, repeat=repeat, keep=keep)
        if is_new_failure(result):
            failures.append(case.name)
        advance(1, f"{len(failures)} failing" if failures else "")
        if result.falls_short(strict) or result.verdict == "advice":
            return replace(result, rerun=escaped_path(f"{rerun} --case {shell.quote(case.name)}"))
        return result

    backend = Backend(
        command_line, worker=worker, timeout=timeout, unsupported=unsupported, live=live, spec=spec
    )
    with backend, options.progress(len(entries)) as advance:
        results = run_all(
            entries,
            try_one,
            jobs=jobs,
            is_last=lambda done: fail_fast and is_new_failure(done),
            **(scheduling or {}),
        )
    report = Report(
        backend=printable(label or backend.name),
        cases=results,
        report_version=2,
        spec=spec,
        compare=compare,
        strict=strict,
        shard=shard if shard[1] > 1 else None,
        not_run=len(entries) - len(results),
    )
    if baseline is not None:
        report = _against_baseline(report, known, suites.case_names(suite), baseline, update)
    outputs.publish(report, **forms)
    if backend.can_run is False:
        click.echo(printable(_how_it_was_run(backend)), err=True)
    sys.exit(0 if report.ok else 1)


def _how_it_was_run(backend: Backend) -> str:
    """Return a hint for a backend that runs nothing, which often means a wrong command."""
    start = "note: the backend fails even a trivial request, so check --backend first."
    if backend.worker:
        return (
            f"{start} It was started as `{backend.name} --worker`. "
            "If it has no worker mode, leave out --worker"
        )
    return (
        f"{start} It was run as `{backend.name} REQUEST.json`. "
        "`ingot-conform --help` describes the request, and what the backend must do with it"
    )


def _against_baseline(
    report: Report, known: Baseline, all_names: set[str], path: str, update: bool
) -> Report:
    """Return `report` with its known failures marked. With `update`, first update the file."""
    if update:
        for table, (added, removed) in update_baseline(path, report, all_names).items():
            if added or removed or table == "failures":
                where = "" if table == "failures" else f" under [{table}]"
                click.echo(f"{printable(path)}: {added} added, {removed} removed{where}", err=True)
        return apply_baseline(report, load_baseline(path), all_names)
    judged = apply_baseline(report, known, all_names)
    if judged.ok and not judged.new_causes:
        return judged
    words = [word for word in sys.argv[1:] if word not in ("--fail-fast", "-x")]
    again = shell.join(["ingot-conform", *words, "--update-baseline"])
    return replace(judged, mend=printable(again))


def _list(entries: list[suites.Entry], as_json: bool) -> None:
    cases = [
        {
            "case": entry.name,
            "outcome": entry.manifest.outcome,
            "pins": entry.manifest.rules,
            "what": entry.manifest.what,
            "basis": entry.manifest.basis,
            "clauses": entry.manifest.clauses,
        }
        for entry in entries
    ]
    if as_json:
        free = [{"event": event, "field": field} for event, field in FREE_FIELDS.items()]
        listing = {"cases": cases, "conformance": contract.PLAIN, "variableFields": free}
        click.echo(jsonio.pretty(listing))
        return
    for entry in entries:
        lines = [entry.name, f"    {entry.manifest.what}"]
        lines += [f"    rule: {rule}" for rule in entry.manifest.rules]
        click.echo("\n".join(map(printable, lines)))


def _export(entries: list[suites.Entry], folder: str, spec: str) -> None:
    from ingot_conform.suite.export import export

    for part, count in export(entries, folder, spec).items():
        if count:
            click.echo(f"{counted(count, 'case')} in {os.path.join(folder, part)}")
