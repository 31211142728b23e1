"""Judge each published release of Ingot on its own version of the Runtime spec.

Writes an HTML matrix, the table in docs/versions.md and README.md, and the oldest one's baseline.
Exits 1 if a failure has no bug to its name in conformance/baselines/.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import click
import tomlkit

from ingot_conform.report.baseline import load_baseline, update_baseline
from ingot_conform.report.merge import load_report
from ingot_conform.report.model import Report
from ingot_conform.suite.selection import case_names
from ingot_conform.suite.versions import NEWEST
from ingot_ref.io import files, shell

ROOT = Path(__file__).parents[2]
BASELINES = ROOT / "conformance/baselines"
PAGE = ROOT / "docs/versions.md"
README = ROOT / "README.md"

RELEASES = {
    "0.5.1": "0.5",
    "0.5.2": "0.5",
    "0.6.0": "0.5",
    "0.7.0": "0.5",
    "0.8.0": "0.6",
    "0.9.0": "0.7",
}
"""Each release, and the Runtime version that Ingot's changelog gives it."""
OLDEST, *_, LATEST = RELEASES
OLDEST_BASELINE = BASELINES / f"ingot-{OLDEST}.toml"

HEADING = "| Backend | `--spec` | Pass | Fail | Unsupported | Its version of the spec |"


class Subject(NamedTuple):
    """A backend to judge."""

    label: str
    spec: str
    command: list[str]
    bugs: Mapping[str, str]
    """For each case that it is known to fail, the clause and the bug."""


@click.command(help=__doc__)
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "target/releases",
    help="Where the releases are installed and the reports go. By default, target/releases.",
)
def main(folder: Path) -> None:
    programs = {release: _installed(release, folder) for release in RELEASES}
    # The adapter for the Python target builds each artifact with the `ingot` on PATH.
    os.environ["PATH"] = f"{programs[LATEST].parent}{os.pathsep}{os.environ['PATH']}"
    subjects = _subjects(programs)
    paths = [folder / f"{subject.label.replace(' ', '-')}.json" for subject in subjects]
    reports = list(map(_judged, subjects, paths))
    _conform("report", *paths, "--html", folder / "matrix.html")
    click.echo(f"wrote {folder / 'matrix.html'}")
    unexplained = [
        f"{subject.label}: {case.case}: {case.cause}"
        for subject, report in zip(subjects, reports, strict=True)
        for case in report.failures
        if case.case not in subject.bugs
    ]
    if unexplained:
        advice = "Name the bug behind each in conformance/baselines/, or make its case fair."
        raise click.ClickException("\n".join(["no baseline explains these:", *unexplained, advice]))
    for page in (PAGE, README):
        _write_table(page, list(map(_row, subjects, reports)))
    _write_baseline(subjects[0], reports[0])


def _installed(release: str, folder: Path) -> Path:
    """Return the `ingot` of `release`, which is built unless it is there."""
    program = folder / release / "bin" / ("ingot.exe" if shell.IS_WINDOWS else "ingot")
    if not program.exists():
        install = ["cargo", "install", "ingot-cli", "--version", release, "--locked"]
        try:
            subprocess.run([*install, "--root", str(folder / release)], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise click.ClickException(f"cannot install Ingot {release}: {error}") from None
    stated = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    if stated.split() != ["ingot", release]:
        raise click.ClickException(f"{program} is not Ingot {release}; remove it and run again")
    return program


def _subjects(programs: Mapping[str, Path]) -> list[Subject]:
    rust, python = (load_baseline(BASELINES / f"ingot-{n}.toml") for n in ("adapter", "python"))
    # A bug that the latest release still has needs no second description.
    older = load_baseline(OLDEST_BASELINE).failures | rust.failures
    subjects = [
        Subject(
            f"Ingot {release}",
            spec,
            [str(programs[release]), "conform", "--adapter"],
            rust.failures if release == LATEST else older,
        )
        for release, spec in RELEASES.items()
    ]
    target = [sys.executable, str(ROOT / "tools/adapters/ingot_python.py")]
    return [
        *subjects,
        Subject(f"Python target {LATEST}", RELEASES[LATEST], target, python.failures),
        Subject("The reference", NEWEST, [], {}),
    ]


def _judged(subject: Subject, path: Path) -> Report:
    click.echo(f"judging {subject.label} on Runtime {subject.spec}")
    backend = ["--backend", shell.join(subject.command)] if subject.command else []
    flags = "--spec", subject.spec, "--compare", "spec", "--label", subject.label
    path.unlink(missing_ok=True)
    _conform(*backend, *flags, "--report", path)
    return load_report(str(path))


def _conform(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "ingot_conform", *map(str, arguments)]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode not in (0, 1):
        raise click.ClickException(f"this failed: {shell.join(command)}")


def _row(subject: Subject, report: Report) -> str:
    passed = sum(case.passed for case in report.cases)
    unsupported = sum(case.verdict == "unsupported" for case in report.cases)
    standing = report.ladder[report.spec]
    cells = subject.label, subject.spec, passed, len(report.failures), unsupported, standing
    return f"| {' | '.join(map(str, cells))} |"


def _write_table(page: Path, rows: list[str]) -> None:
    table = "\n".join([HEADING, "|---|---|--:|--:|--:|---|", *rows, ""])
    old = files.read_text(page).decode()
    new, count = re.subn(re.escape(HEADING) + r"\n(\|.*\n)*", lambda _: table, old)
    if count != 1:
        raise click.ClickException(f"{page} must have one table that starts with: {HEADING}")
    files.write_atomically(page, new.encode())
    click.echo(f"wrote the table in {page}")


def _write_baseline(subject: Subject, report: Report) -> None:
    """Replace the entries of the oldest release's baseline, with the bugs' names as the reasons."""
    document = tomlkit.parse(files.read_text(OLDEST_BASELINE).decode())
    document["failures"] = {case.case: subject.bugs[case.case] for case in report.failures}
    for table in ("causes", "unsupported"):
        document.pop(table, None)
    files.write_atomically(OLDEST_BASELINE, tomlkit.dumps(document).encode())
    update_baseline(OLDEST_BASELINE, report, case_names(None))
    click.echo(f"wrote {OLDEST_BASELINE}")


if __name__ == "__main__":
    main()
