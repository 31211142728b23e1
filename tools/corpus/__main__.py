"""`python -m corpus`, with tools/ on the path."""

import click

from corpus import generate
from corpus.drafts import FaultyCase


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if any file is stale.")
def main(check: bool) -> None:
    """Generate conformance/cases/ and cassettes/ from tools/corpus/areas/."""
    try:
        contents = generate.corpus_files()
    except FaultyCase as fault:
        raise click.ClickException(str(fault)) from None
    stale = generate.stale_paths(contents)
    if check and stale:
        listed = "\n".join(stale)
        raise click.ClickException(f"run `python -m corpus`, because these are stale:\n{listed}")
    generate.mend(stale, contents)
    click.echo(f"{len(contents)} files, {len(stale)} changed")


if __name__ == "__main__":
    main(prog_name="python -m corpus")
