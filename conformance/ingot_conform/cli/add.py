"""`ingot-conform add`."""

import os
import re
from pathlib import Path

import click

from ingot_conform.errors import CannotJudge
from ingot_conform.oracle import reference
from ingot_conform.oracle.user_case import recorded_run, with_gates_approved
from ingot_conform.suite import layout
from ingot_conform.suite.case import Case, Manifest
from ingot_conform.suite.selection import CASES
from ingot_ref import load_cassette
from ingot_ref.errors import ApprovalDenied, IngotError, ReplayMismatch
from ingot_ref.io import files
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import escaped_path, printable
from ingot_ref.project.build_folder import load_agents


@click.command("add")
@click.argument("artifact", metavar="AGENT.ir.json")
@click.argument("cassette", metavar="CASSETTE")
@click.option("--suite", metavar="DIR", required=True, help="Your suite. It need not exist yet.")
@click.option("--name", help="NAME or AREA/NAME. By default, the name of the agent.")
@click.option("--what", help="One line on what the case is about.")
@click.option("--inputs", metavar="FILE", help="A JSON object. By default, the cassette's inputs.")
@click.option("--yes", is_flag=True, help="Approve the run's gates. By default they are denied.")
@click.option("--failing", is_flag=True, help="Accept a failure that looks like a mistake.")
def command(
    artifact: str,
    cassette: str,
    suite: str,
    name: str | None,
    what: str | None,
    inputs: str | None,
    yes: bool,
    failing: bool,
) -> None:
    """Make a case of an IR document and a cassette.

    Its goldens are what the reference does. Sub-agents come from the *.ir.json files beside it.
    """
    ir, *callees = load_agents(artifact).values()
    recording = load_cassette(cassette)
    name = name or ir.agent.rpartition(".")[2].lower()
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name):
        raise CannotJudge(f"`{name}` cannot name a case; give a --name of letters, digits and `-`")
    folder = os.path.join(suite, CASES, name)
    if os.path.lexists(folder):
        raise CannotJudge(f"{folder} exists; choose another --name, or use `ingot-conform bless`")
    for parent in Path(folder).parents[: name.count("/")]:
        if (parent / layout.MANIFEST).exists():
            raise CannotJudge(f"{parent} is a case, and cannot hold another; change --name")

    given = recording.inputs if inputs is None else files.read_json(inputs, dict[str, Json])
    what = escaped_path(what or ir.doc or f"{ir.agent} on a recording.")
    manifest = Manifest(what=what, outcome="finished")
    case = Case(name, manifest, [recorded_run(manifest, artifact, cassette, given, callees)])
    case = with_gates_approved(case) if yes else case
    if not failing:
        _refuse_mistakes(case)
    case = reference.bless(case)
    files.create_folder(folder, layout.case_files(case))
    events = len(case.runs[0].golden.events)
    click.echo(printable(f"added {folder}: {case.manifest.outcome}, with {events} event(s)"))


def _refuse_mistakes(case: Case) -> None:
    error = next(reference.play(case)).error
    if error and looks_like_a_mistake(error):
        is_gate = isinstance(error.root_cause, ApprovalDenied)
        gates = "To approve its gates, pass --yes. " if is_gate else ""
        raise CannotJudge(f"the run fails: {error}. {gates}To pin that failure, pass --failing")


def looks_like_a_mistake(error: IngotError) -> bool:
    """A stale cassette or a missing input is seldom what a case was meant to pin."""
    return error.is_operator_error or isinstance(error.root_cause, ReplayMismatch)
