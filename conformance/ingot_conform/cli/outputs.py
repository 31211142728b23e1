"""Printing reports, and writing them in the forms that were asked for."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import click

from ingot_conform.cli import options
from ingot_conform.errors import CannotJudge
from ingot_conform.report import targets
from ingot_conform.report.merge import load_report
from ingot_conform.report.model import Report, with_blame
from ingot_conform.report.views import terminal
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio

_FORMS = {
    "report": "a JSON report",
    "junit": "a JUnit XML file",
    "markdown": "a Markdown summary",
    "html": "an HTML page",
}
"""What each flag writes. Apart from `report`, each has a module of that name in `report/views/`."""

flags: Callable[[Any], Any] = options.together(
    options.as_json,
    click.option(
        "--verbose", "-v", is_flag=True, help="List every case, and show every failure in full."
    ),
    *(
        click.option(f"--{flag}", f"{flag}_file", metavar="FILE", help=f"Also write {form}.")
        for flag, form in _FORMS.items()
    ),
)

earlier_run: Callable[[Any], Any] = click.option(
    "--from",
    "source",
    metavar="REPORT",
    help="Also show a backend's results, from the JSON file that --report wrote.",
)


def read(path: str) -> Report:
    return with_blame(load_report(path))


def check(forms: Mapping[str, Any], inputs: Iterable[str]) -> None:
    """Raise `CannotJudge` if a file in `forms` cannot be written, or would overwrite another.

    This is called before the run, so that a wrong path does not waste it.
    """
    taken: dict[object, str] = {targets.identity(path): "an input" for path in inputs}
    if forms["as_json"]:
        taken["-"] = "where --json goes"
    for flag, path in _wanted(forms).items():
        place = "-" if targets.is_stdout(path) else targets.identity(path)
        if place in taken and not targets.is_discarded(path):
            raise CannotJudge(
                f"--{flag} cannot write to {path}, which is {taken[place]}; choose another file"
            )
        taken[place] = f"where --{flag} goes"
        targets.check(path, _FORMS[flag], partial(_is_ours, flag))


def publish(*reports: Report, **forms: Any) -> None:
    """Print the reports, one for each backend, and write them to the files named in `forms`."""
    reports = tuple(map(with_blame, reports))
    wanted = _wanted(forms)
    if len(reports) > 1 and (forms["as_json"] or "report" in wanted):
        names = ", ".join(f"`{report.backend}`" for report in reports)
        raise CannotJudge(
            f"a JSON report is of one backend, and these files have {names}; "
            "to compare backends, use --html or --markdown"
        )
    stdout_is_taken = any(map(targets.is_stdout, wanted.values()))
    try:
        if forms["as_json"]:
            click.echo(jsonio.document(reports[0]), nl=False)
        else:
            click.echo(_for_a_terminal(reports, forms["verbose"]), err=stdout_is_taken)
    finally:  # Write the files even if stdout is a pipe that has been closed.
        for flag, path in wanted.items():
            targets.write(path, _render(flag, reports, path))


def _wanted(forms: Mapping[str, Any]) -> dict[str, str]:
    return {flag: path for flag in _FORMS if (path := forms[f"{flag}_file"]) is not None}


def _for_a_terminal(reports: Sequence[Report], verbose: bool) -> str:
    if len(reports) == 1:
        return terminal.render(reports[0], verbose=verbose)
    return str(_view("columns").render(reports, verbose=verbose))


def _view(name: str) -> Any:
    return import_module(f"ingot_conform.report.views.{name}")


def _render(flag: str, reports: Sequence[Report], path: str) -> bytes:
    if flag == "report":
        return jsonio.document(reports[0])
    if flag == "markdown" and targets.is_job_summary(path) and os.path.exists(path):
        return f"\n{_view(flag).render(reports, used=os.path.getsize(path) + 1)}".encode()
    return str(_view(flag).render(reports)).encode()


def _is_ours(flag: str, path: str) -> bool:
    """Return whether the file at `path` was written by `--flag`, and so may be replaced."""
    if flag == "report":
        try:
            load_report(path)
        except FormatError:
            return False
        return True
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(1024).lstrip().startswith(_view(flag).OPENING)
