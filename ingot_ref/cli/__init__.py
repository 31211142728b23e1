"""The commands of `ingot-ref`."""

import click

from ingot_ref import adapter


@click.group()
@click.version_option(package_name="ingot-ref")
def cli() -> None:
    """The reference runtime for the Ingot Agent IR."""


@cli.command("adapter")
@click.argument("request", required=False)
@click.option("--worker", is_flag=True, help="Answer one request for each line of standard input.")
def adapter_command(request: str | None, worker: bool) -> None:
    """Answer a conformance REQUEST file: events on stderr, artifacts in its outDir.

    Exits 0 if the run finished and 2 if it did not.
    """
    if worker == (request is not None):
        raise click.UsageError("give either a REQUEST file or --worker")
    raise SystemExit(adapter.main(request or "--worker"))
