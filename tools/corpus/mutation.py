"""`python -m corpus.mutation`: how many mutants of the semantics the corpus kills.

mutmut's own runner skips module-level code, where the operators and the types are. So each of its
mutants is tried here, in a forked process that stops at the first case that fails.
"""

import difflib
import gc
import importlib
import os
import resource
import signal
import sys
from collections import Counter
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from unittest import mock

import click

from corpus import ROOT, semantics
from corpus.mutants import Mutant, Place, mutants

GOAL = 95
_SECONDS, _BYTES = 20, 2**31


class Trial:
    """Tries mutants on one suite. Cases that have killed one are tried first on the next."""

    def __init__(self, suite: str | None) -> None:
        self._suite = suite
        self._killers: dict[str, int] = {}

    def kills(self, mutant: Mutant) -> bool:
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            survived = False
            try:
                gc.disable()
                signal.alarm(_SECONDS)
                resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))
                killer = self._first_failure(mutant)
                os.write(writer, (killer or "").encode())
                survived = killer is None
            finally:
                os._exit(0 if survived else 1)
        os.close(writer)
        with open(reader, encoding="utf-8") as pipe:
            self._killers[pipe.read()] = max(self._killers.values(), default=0) + 1
        return os.waitpid(child, 0)[1] != 0

    def _first_failure(self, mutant: Mutant) -> str | None:
        get_code = SourceFileLoader.get_code

        def mutated(loader: SourceFileLoader, name: str) -> CodeType | None:
            is_mutant = Path(loader.path) == mutant.path
            return compile(mutant.source, name, "exec") if is_mutant else get_code(loader, name)

        with mock.patch.object(SourceFileLoader, "get_code", mutated):
            from corpus.in_process import passes
            from ingot_conform.suite.selection import find_cases

        entries = find_cases(self._suite)
        entries.sort(key=lambda entry: -self._killers.get(entry.name, 0))
        for case in (entry.load() for entry in entries):
            try:
                passed = passes(case)
            except Exception:  # To the runner, a traceback is a refusal that names nothing.
                passed = not case.runs[0].golden.events and not case.manifest.names
            if not passed:
                return case.name
        return None


def _import_all_but_our_own() -> None:
    """So that each fork has only the mutated package and the harness left to import."""
    for module in ("corpus.in_process", "ingot_conform.suite.selection", "tomllib"):
        importlib.import_module(module)
    for name in list(sys.modules):
        if name.startswith(("ingot_ref", "ingot_conform", "corpus.in_process")):
            del sys.modules[name]


def _show(mutant: Mutant, place: Place) -> None:
    before = mutant.path.read_text(encoding="utf-8").splitlines()
    changes = list(difflib.unified_diff(before, mutant.source.splitlines(), n=0, lineterm=""))[3:]
    click.echo(f"{mutant.path.relative_to(ROOT)}:{mutant.line}: survived, in {place}")
    click.echo("".join(f"  {line[0]} {line[1:].strip()}\n" for line in changes), nl=False)


def _score(killed: int, total: int) -> str:
    return f"{killed} of {total} ({100 * killed / max(total, 1):.1f}%)"


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--suite", metavar="DIR", help="Also score this suite, on the same mutants.")
@click.option("--verbose", "-v", is_flag=True, help="Also show the survivors that are set aside.")
def main(files: tuple[Path, ...], suite: str | None, verbose: bool) -> None:
    """Show the mutants of FILES, or of all the semantics, that survive. Fail below the goal."""
    _import_all_but_our_own()
    corpus, other = Trial(None), Trial(suite) if suite else None
    untouched = semantics.FILES[0]
    control = Mutant(untouched, 0, "semantics", untouched.read_text(encoding="utf-8"))
    if corpus.kills(control) or (other and other.kills(control)):
        raise click.ClickException("a case fails with no mutant in place")

    tried: Counter[Place] = Counter()
    killed: Counter[Place] = Counter()
    killed_by_other = 0
    for mutant in mutants(files or semantics.FILES):
        is_killed = corpus.kills(mutant)
        # One that a case kills changes more than wording.
        place = "semantics" if is_killed and mutant.place == "wording" else mutant.place
        tried[place] += 1
        killed[place] += is_killed
        killed_by_other += bool(other and place == "semantics" and other.kills(mutant))
        if not is_killed and (verbose or place == "semantics"):
            _show(mutant, place)

    for place in sorted(tried):
        click.echo(f"{place}: killed {_score(killed[place], tried[place])}")
    click.echo(
        f"all but wording: killed {_score(killed.total(), tried.total() - tried['wording'])}"
    )
    if suite:
        click.echo(f"semantics: {suite} killed {_score(killed_by_other, tried['semantics'])}")
    sys.exit(100 * killed["semantics"] < GOAL * tried["semantics"])


if __name__ == "__main__":
    main(prog_name="python -m corpus.mutation")
