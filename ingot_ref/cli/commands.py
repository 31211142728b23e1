"""The commands of `ingot-ref`. Each imports what it needs when it is called."""

from pathlib import Path
from typing import Any

import click

from ingot_ref import adapter, limits
from ingot_ref.cli.terminal import REFUSED, say
from ingot_ref.errors import IngotError

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except IngotError as error:
            say(f"error: {error}")
            raise SystemExit(REFUSED) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ingot-ref")
def cli() -> None:
    """Run and test Ingot agents on the reference interpreter."""


@cli.command("adapter")
@click.argument("request", required=False)
@click.option(
    "--worker", is_flag=True, help="Stay running, and read one REQUEST path per input line."
)
def adapter_command(request: str | None, worker: bool) -> None:
    """Act as a backend for ingot-conform.

    Runs the agent that the REQUEST file describes. Events go to stderr, and outputs to the folder
    that the request names.

    Exits 0 if the run finished and 2 if it did not.
    """
    if worker == (request is not None):
        raise click.UsageError("give either a REQUEST file or --worker")
    raise SystemExit(adapter.main(request or "--worker"))


@cli.command("run")
@click.argument("artifact", metavar="[PATH]", type=click.Path(path_type=Path), required=False)
@click.option(
    "--agent",
    metavar="NAME",
    help="Which of a project's agents to run.  [default: the cassette's, or the last declared]",
)
@click.option(
    "-i",
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME=VALUE",
    help="An input, read as its declared type. NAME=@FILE reads a file. Repeat for each.",
)
@click.option(
    "--provider",
    default="auto",
    metavar="NAME",
    help="auto (the vendor that the agent pins), anthropic, openai, google, a name declared in "
    "ingot.toml, or replay.",
)
@click.option("--cassette", type=_FILE, help="Replay this recording, calling no model or tool.")
@click.option("--record", type=_FILE, help="Record the run to this cassette, with a transcript.")
@click.option("--model", metavar="NAME", help="Use this model, whatever the agent asks for.")
@click.option(
    "--effort",
    type=click.Choice(["low", "medium", "high", "xhigh", "max"]),
    help="How hard the model reasons. If it lacks this level, the nearest is used.",
)
@click.option(
    "--max-output-tokens",
    type=click.IntRange(min=1),
    metavar="N",
    help="Ask for at most this many tokens in one answer.",
)
@click.option(
    "--tools",
    multiple=True,
    metavar="MODULE",
    help="A Python file or module whose TOOLS maps tool names to functions. Repeat for each.",
)
@click.option("--no-tools", is_flag=True, help="Start no MCP server, whatever ingot.toml says.")
@click.option(
    "--events",
    type=click.Choice(["text", "json", "quiet"]),
    default="text",
    show_default=True,
    help="How progress is shown on stderr.",
)
@click.option("--out-dir", type=_FOLDER, help="Write the outputs to files here instead of stdout.")
@click.option("--yes", is_flag=True, help="Grant every approval that the policy requires.")
@click.option(
    "--answer",
    "answers",
    multiple=True,
    metavar="TEXT",
    help="The answer to a question that the agent asks. Repeat for each, in order.",
)
@click.option(
    "--approvals",
    type=click.Choice(["auto", "stdin"]),
    default="auto",
    help="Where approvals and answers come from: the terminal (auto), or JSON lines on stdin.",
)
@click.option(
    "--max-steps",
    type=click.IntRange(min=0),
    metavar="N",
    help="Fail after this many steps, even if the agent's budget allows more.  "
    f"[default: the transcript's, or {limits.DEFAULT_STEPS}]",
)
@click.option(
    "--stop-at",
    metavar="LABEL",
    help="Stop at this checkpoint, and save a snapshot to resume from.",
)
@click.option("--snapshot", type=_FILE, help="Save the snapshot to this file.")
@click.option("--resume", type=_FILE, help="Resume the run from this snapshot.")
@click.option("--memory", type=_FILE, help="Where the agent's persistent memory is kept.")
@click.option("--no-memory", is_flag=True, help="Start from the initial values, and keep nothing.")
@click.option(
    "--migrate-memory",
    is_flag=True,
    help="Keep the stored fields whose name and type still match, and drop the rest.",
)
@click.option("--no-history", is_flag=True, help="Keep this run out of `ingot-ref runs`.")
@click.option(
    "--allow-unenforced-scopes",
    is_flag=True,
    help="Run tools that declare which hosts or paths they reach, though that is not enforced.",
)
@click.option("--manifest", type=_FILE, help="Use this ingot.toml instead of the nearest one.")
def run_command(agent: str | None, **flags: Any) -> None:
    """Run an agent, live or from a recording.

    Its outputs go to stdout, and its progress to stderr.

    PATH is an .ir.json file, or a project's folder or .ing file, which is built first. By default
    it is the nearest project.

    Exits 0 if the run finished or stopped, 1 if it failed, and 2 if it could not be set up or
    its results could not be written.
    """
    from ingot_ref.cli.flags import Flags
    from ingot_ref.cli.run import main

    path = flags["artifact"]
    if path is None or path.is_dir() or path.suffix == ".ing":
        from ingot_ref.cli.test import agent_to_run

        flags["artifact"], manifest = agent_to_run(path, agent, flags["cassette"])
        flags["manifest"] = flags["manifest"] or manifest
    elif agent is not None:
        raise click.UsageError(f"--agent chooses among a project's agents, and {path} is one agent")
    raise SystemExit(main(Flags(**flags)))


_no_build_option = click.option(
    "--no-build", is_flag=True, help="Use the IR in the build folder as it is, without compiling."
)


@cli.command("test")
@click.argument("path", required=False)
@click.argument("part_of_name", metavar="[FILTER]", default="")
@click.option(
    "--cassettes",
    type=click.Path(path_type=Path),
    default="tests/cassettes",
    show_default=True,
    metavar="DIR",
    help="The folder of cassettes, relative to the main .ing file.",
)
@click.option("--update", is_flag=True, help="Write each transcript that differs or is missing.")
@_no_build_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--junit", type=_FILE, help="Write the results as JUnit XML.")
@click.option("--coverage", is_flag=True, help="Show what no cassette reaches, by source line.")
@click.option(
    "--faults", is_flag=True, help="Show what each run would do if one of its calls failed."
)
@click.option("--lcov", type=_FILE, help="Write the coverage as an LCOV tracefile.")
@click.option(
    "--fail-under",
    type=float,
    metavar="PERCENT",
    help="Fail if the coverage is below this.",
)
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    expose_value=False,
    help="Ignored. It is accepted because `ingot test` accepts it.",
)
def test_command(**flags: Any) -> None:
    """Test a project by replaying its recorded runs.

    Builds the project, replays each cassette, and compares the run with its transcript. No model
    or tool is called.

    PATH is a project's folder or a .ing file. By default it is the nearest project. FILTER is a
    cassette's path or a part of its name, and may be given without PATH.

    Exits 0 if all pass, 1 if one fails or the source does not compile, and 2 if a file cannot be
    read or nothing could be tested.
    """
    from ingot_ref.cli import test

    if not 0 <= (flags["fail_under"] or 0) <= 100:  # Unlike click's range, this refuses NaN.
        raise click.UsageError("--fail-under takes a number from 0 to 100")
    raise SystemExit(test.main(test.TestFlags(**flags)))


@cli.command("mend")
@click.argument("paths", metavar="[CASSETTE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--live", is_flag=True, help="Ask models, tools and people for what has changed.")
@click.option("--refresh", is_flag=True, help="With --live, ask the model again for every call.")
@click.option(
    "--keep-answers", is_flag=True, help="Keep each answer even if its request has changed."
)
@click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing.")
@click.option(
    "--project",
    type=click.Path(path_type=Path),
    help="A project's folder or a .ing file.  [default: the nearest above the cassette]",
)
@_no_build_option
@click.option("--agent", metavar="NAME", help="The new name of the agent that was recorded.")
@click.option(
    "--rename",
    "renames",
    multiple=True,
    metavar="OLD=NEW",
    help="An input or a sub-agent was renamed. Repeat for each.",
)
@click.option("--memory", type=_FILE, help="Start from the values in this store. It is only read.")
@click.option("--no-memory", is_flag=True, help="Start from the initial values of the memory.")
@click.option("--failing", is_flag=True, help="The run is meant to fail, as in a failing/ folder.")
@click.option("--yes", is_flag=True, help="Allow tools that write, and grant every approval.")
@click.option(
    "--earlier-writes",
    type=click.Choice(["repeat", "skip"]),
    help="Whether to make the recorded writes again before a new tool call that may depend on "
    "them.  [default: repeat writes to files, and stop at an external one]",
)
def mend_command(**flags: Any) -> None:
    """Update recorded runs after the agents were edited.

    A recorded answer is kept only if its request, its model, its type and the writes before it
    are unchanged. Only --live reaches a model, a tool or a person. A file is replaced only by one
    that passes its test.

    A CASSETTE is a file, a name that `test` shows, a folder or a project. By default it is the
    nearest project.

    Exits 0 if all pass now, 1 if one could not be mended, and 2 if a file cannot be read or
    written.
    """
    from ingot_ref.cli import mend

    raise SystemExit(mend.main(mend.MendFlags(**flags)))


_AS_IN_RUN = {"inputs", "provider", "model", "effort", "max_output_tokens", "tools", "max_steps"}
_AS_IN_RUN |= {"answers", "allow_unenforced_scopes"}
mend_command.params += [option for option in run_command.params if option.name in _AS_IN_RUN]


@cli.group("runs")
def runs_group() -> None:
    """List, show or delete the records of earlier runs."""


_dir_option = click.option(
    "--dir",
    "build",
    type=_FOLDER,
    help="The build folder.  [default: that of the nearest ingot.toml, or target/ingot]",
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@runs_group.command("list")
@_dir_option
@_json_option
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="List at most N runs.  [default: 500]"
)
def list_command(build: Path | None, as_json: bool, limit: int | None) -> None:
    """List runs, newest first."""
    from ingot_ref.cli import runs

    runs.list_runs(build, as_json, limit)


@runs_group.command("show")
@click.argument("run_id", metavar="ID")
@_dir_option
@_json_option
def show_command(run_id: str, build: Path | None, as_json: bool) -> None:
    """Show one run and its events."""
    from ingot_ref.cli import runs

    runs.show_run(build, run_id, as_json)


@runs_group.command("delete")
@click.argument("run_id", metavar="ID")
@_dir_option
@_json_option
def delete_command(run_id: str, build: Path | None, as_json: bool) -> None:
    """Delete one run's record."""
    from ingot_ref.cli import runs

    runs.delete_run(build, run_id, as_json)
