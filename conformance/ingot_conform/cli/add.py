"""`ingot-conform add`, which adds a recorded run to a suite."""

import os
import re
from pathlib import Path

import click
from msgspec.structs import replace

from ingot_conform.compare.artifacts import compare_artifacts
from ingot_conform.compare.events import compare_events
from ingot_conform.compare.findings import Finding
from ingot_conform.errors import CannotJudge
from ingot_conform.oracle import reference
from ingot_conform.report.views import terminal
from ingot_conform.suite import layout
from ingot_conform.suite.case import Case, Golden, Manifest
from ingot_conform.suite.refresh import replace_case
from ingot_conform.suite.selection import CASES
from ingot_conform.user_case import recorded_run, with_gates_approved
from ingot_ref import AgentIr, Cassette, load_cassette
from ingot_ref.errors import ApprovalDenied, BudgetExceeded, IngotError, ReplayMismatch
from ingot_ref.io import files, jsonio, shell
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import counted, escaped_path, printable
from ingot_ref.project.build_folder import load_agents
from ingot_ref.project.source.built import provenance
from ingot_ref.project.source.compiler import CompileError

FAILING_HELP = (
    "Make the case expect a failure that is usually a mistake, such as a cassette that does not "
    "match, a missing input or a spent budget."
)


@click.command("add")
@click.argument("artifact", metavar="AGENT.ir.json")
@click.argument("cassette", metavar="CASSETTE")
@click.option(
    "--suite",
    metavar="DIR",
    required=True,
    help="The folder of your own cases. It is created if it does not exist.",
)
@click.option("--name", help="The case's name, as NAME or AREA/NAME. By default, the agent's name.")
@click.option("--what", help="One sentence that says what the case tests.")
@click.option(
    "--inputs",
    metavar="FILE",
    help="A file with the agent's inputs as a JSON object. By default, the cassette's inputs.",
)
@click.option(
    "--yes",
    is_flag=True,
    help="Grant every approval that the run asks for. By default, each is denied.",
)
@click.option("--failing", is_flag=True, help=FAILING_HELP)
@click.option("--update", is_flag=True, help="Refresh a case that exists, keeping its settings.")
def command(
    artifact: str,
    cassette: str,
    suite: str,
    name: str | None,
    what: str | None,
    inputs: str | None,
    yes: bool,
    failing: bool,
    update: bool,
) -> None:
    """Add a recorded run of your agent to a suite.

    The reference interpreter replays CASSETTE on the compiled agent, and its events and outputs
    become the case's expected results. Sub-agents are read from the *.ir.json files beside
    AGENT.ir.json.
    """
    agents = load_agents(artifact)
    _warn_of_a_stale_build(artifact, agents)
    ir, *callees = agents.values()
    recording = load_cassette(cassette)
    name = name or ir.agent.rpartition(".")[2].lower()
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name):
        raise CannotJudge(f"`{name}` cannot name a case; give a --name of letters, digits and `-`")
    if os.name == "nt" and not all(map(files.is_name_on_windows, name.split("/"))):
        raise CannotJudge(f"no folder can be called `{name}` on Windows; give another --name")
    folder = os.path.join(suite, CASES, name)
    if os.path.lexists(folder) and not update:
        raise CannotJudge(f"{folder} exists; choose another --name, or pass --update")
    old = _existing(suite, name, folder) if update else None
    for parent in Path(folder).parents[: name.count("/")]:
        if (parent / layout.MANIFEST).exists():
            raise CannotJudge(f"{parent} is a case, and cannot hold another; change --name")

    given = recording.inputs if inputs is None else files.read_json(inputs, dict[str, Json])
    manifest = Manifest(what=ir.doc or f"{ir.agent} on a recording.", outcome="finished")
    if old:
        # The failure's names come from the reference again, and the prices from ingot.toml.
        manifest = replace(old.manifest, failure_names=(), prices=None)
        own = _own_inputs(old) if inputs is None else None
        given = given if own is None else own
        yes = yes or set(old.manifest.approvals or ()) == {True}
    manifest = replace(manifest, what=escaped_path(what or manifest.what))
    run = recorded_run(manifest, artifact, cassette, given, callees)
    if old:
        terms = replace(run.terms, prices=run.terms.prices or old.manifest.prices)
        golden = Golden(memory=old.runs[0].golden.memory)
        run = replace(run, terms=terms, memory=old.runs[0].memory, golden=golden)
    case = Case(name, manifest, [run])
    if yes:
        case = with_gates_approved(case)
    if old:
        _update(folder, old, case, failing)
        return
    if not failing:
        _refuse_mistakes(case)
    case = reference.bless(case)
    files.create_folder(folder, layout.case_files(case))
    _say("added", folder, case)


def _warn_of_a_stale_build(artifact: str, agents: dict[str, AgentIr]) -> None:
    """Warn if the IR is older than its source. The case would work, but test the old agent."""
    try:
        origin = provenance(artifact, agents)
        is_stale = origin.is_in_build_folder and bool(origin.outdated)
    except CompileError:
        is_stale = True
    if is_stale:
        warning = f"warning: {artifact} is not what the source compiles to; run `ingot build`"
        click.echo(printable(warning), err=True)


def _say(verb: str, folder: str, case: Case) -> None:
    events = len(case.runs[0].golden.events)
    click.echo(
        printable(f"{verb} {folder}: {case.manifest.outcome}, with {counted(events, 'event')}")
    )


def _existing(suite: str, name: str, folder: str) -> Case:
    if not os.path.isfile(os.path.join(folder, layout.MANIFEST)):
        raise CannotJudge(f"{folder} is not a case; to make one, leave out --update")
    case = layout.read_case(name, folder, layout.read_manifest(folder))
    is_exported = os.path.exists(os.path.join(folder, layout.MANIFEST_EXTRA))
    if len(case.runs) > 1 or case.is_live or is_exported:
        bless = ["ingot-conform", "bless", "--suite", suite, "--case", name]
        raise CannotJudge(
            f"{folder} is live, exported or has several runs, so `add` cannot update it; "
            f"copy the new files into it, and run `{shell.join(bless)}`"
        )
    return case


def _own_inputs(case: Case) -> dict[str, Json] | None:
    """Return the inputs of `case`, or `None` if they are the same as its cassette's."""
    own: dict[str, Json] = jsonio.parse(case.runs[0].inputs)
    with files.naming(f"{case.name}: its cassette"):
        recorded = jsonio.decode(case.runs[0].cassette, Cassette).inputs
    return None if jsonio.equal(own, recorded) else own


def _update(folder: str, old: Case, case: Case, failing: bool) -> None:
    played, before = next(reference.play(case)), old.runs[0]
    error = played.error
    if error and not failing and before.golden.events[-1:] != played.run.golden.events[-1:]:
        _refuse_mistakes(case)
        if before.terms.outcome != "failed":
            raise CannotJudge(
                f"the run now fails: {error}. If the case should expect that, pass --failing"
            )
    terms = case.runs[0].terms
    if error and old.manifest.has_name(str(error)):
        terms = replace(terms, failure_names=before.terms.failure_names)
    if played.run.terms.outcome != before.terms.outcome:
        terms = replace(terms, accepts=())
    case = reference.bless(replace(case, runs=[replace(case.runs[0], terms=terms)]))
    if layout.case_files(case) == layout.case_files(old):
        click.echo(printable(f"{folder} is up to date"))
        return
    replace_case(folder, old, case)
    for line in terminal.findings(golden_differences(before.golden, case.runs[0].golden)):
        click.echo(f"  {line}")
    _say("updated", folder, case)


def golden_differences(old: Golden, new: Golden) -> list[Finding]:
    def named(golden: Golden) -> dict[str, bytes]:
        return {**golden.outputs, "(memory).json": jsonio.pretty(golden.memory)}

    return compare_events(old.events, new.events) + compare_artifacts(named(old), named(new))


def _refuse_mistakes(case: Case) -> None:
    error = next(reference.play(case)).error
    if error and looks_like_a_mistake(error):
        is_gate = isinstance(error.root_cause, ApprovalDenied)
        gates = "To approve its gates, pass --yes. " if is_gate else ""
        raise CannotJudge(
            f"the run fails: {error}. {gates}If the case should expect that, pass --failing"
        )


def looks_like_a_mistake(error: IngotError) -> bool:
    """Return whether `error` is one that a user seldom means a case to expect."""
    return error.is_operator_error or isinstance(error.root_cause, (ReplayMismatch, BudgetExceeded))
