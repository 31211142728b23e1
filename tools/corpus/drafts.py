"""How a case is written: a function that scripts its runs and says how each must end.

    @case("budgets.steps")
    def last_step_may_be_used() -> Runs:
        '''A run may use every step of its budget.'''
        document = agent(ask("Why?", into="a"), out(ref("a")), budget={"steps": 1})
        return run(document, answers=["Because."]).finishes("Because.", steps=1)

The function's name and docstring become the case's. Several runs are joined with `+`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias, Unpack

from msgspec.structs import replace

from corpus.claims import ROW_LISTS, Claim, Details, broken
from corpus.outputs import with_typed_output
from ingot_conform.oracle import reference
from ingot_conform.oracle.reference import make_case
from ingot_conform.suite.builder import make_run, resumed
from ingot_conform.suite.builder.flows import Object
from ingot_conform.suite.case import Case, Golden, Run, with_runs
from ingot_conform.suite.clauses import Basis, register
from ingot_ref.errors import IngotError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

Runs: TypeAlias = list[tuple[Run, Claim]]
Names: TypeAlias = str | tuple[str, ...]


class FaultyCase(Exception):
    """A case does not do what its author says."""


@dataclass(frozen=True)
class Script:
    """A run of which nothing is claimed yet. `names` is what a failure's text must hold."""

    run: Run

    def finishes(self, out: Json, **details: Unpack[Details]) -> Runs:
        """It finishes with the one output `out`."""
        return self.writes({"out": out}, **details)

    def writes(self, outputs: Mapping[str, Json], **details: Unpack[Details]) -> Runs:
        return self._claiming(Claim("finished", details, outputs))

    def stops(self, at: str, **details: Unpack[Details]) -> Runs:
        return self._claiming(Claim("stopped", details, at=at))

    def fails(
        self, cause: type[IngotError], at: str | None, names: Names = (), **details: Unpack[Details]
    ) -> Runs:
        return self._claiming(Claim("failed", details, cause=cause, at=at), names)

    def is_refused(self, cause: type[IngotError], names: Names = ()) -> Runs:
        """It fails with no event."""
        return self.fails(cause, None, names)

    def resumed(self, **terms: Json) -> "Script":
        return Script(resumed(self.run, **terms))

    def but(self, **files: Json) -> "Script":
        """The same run with another `artifact`, `inputs` or `memory`, and the same cassette."""
        return Script(replace(self.run, **{key: jsonio.as_given(files[key]) for key in files}))

    def _claiming(self, claim: Claim, names: Names = ()) -> Runs:
        golden = Golden(memory={} if "memory" in claim.details else None)
        terms = replace(self.run.terms, failure_names=names)
        return [(replace(self.run, terms=terms, golden=golden), claim)]


def run(document: Object, **options: Json) -> Script:
    """`options` are those of `make_run`. Every scripted line must reach the cassette."""
    script = Script(make_run(document, **options))
    if "edit_cassette" not in options:
        lines = sum(len(options.get(key, ())) for key in ("answers", "results", "replies"))
        if lines != _rows(script.run):
            raise FaultyCase(f"{lines} lines are scripted, and {_rows(script.run)} were recorded")
    return script


@dataclass(frozen=True)
class Draft:
    write: Callable[[], Runs]
    clauses: tuple[str, ...]

    @property
    def name(self) -> str:
        path = self.write.__module__.split(".")
        area = f"live-{path[2]}" if path[:2] == ["corpus", "live"] else path[-1]
        return f"{area}/{self.write.__name__}".replace("_", "-")

    def build(self) -> Case:
        """The case, with goldens from the reference that bear out every claim."""
        scripted, claims = zip(*self.write(), strict=True)
        # A de-facto case is about Ingot's bytes, which may be those of a `json` file.
        runs = scripted if self._basis() == "de-facto" else with_typed_output(scripted, claims)
        what = " ".join(str(self.write.__doc__).split())
        case = make_case(self.name, what, *runs, clauses=self.clauses, basis=self._basis())
        if faults := list(_faults(case, claims)):
            raise FaultyCase("; ".join(faults))
        # A failure must name what its author demands, and nothing that the reference suggests.
        demanded = [
            replace(run, terms=replace(run.terms, failure_names=written.terms.failure_names))
            for run, written in zip(case.runs, runs, strict=True)
        ]
        return with_runs(case, demanded)

    def _basis(self) -> Basis | None:
        if unknown := set(self.clauses) - register().keys():
            raise FaultyCase(f"no such clause: {', '.join(sorted(unknown))}")
        bases = [register()[clause].basis for clause in self.clauses]
        if "advice" in bases and bases[0] != "advice":
            raise FaultyCase("a case that rests on an advice clause must name one first")
        if "de-facto" in bases and bases[0] == "spec":
            raise FaultyCase("a case that rests on a de-facto clause must name one first")
        return bases[0] if bases else None


def case(*clauses: str) -> Callable[[Callable[[], Runs]], Draft]:
    """A case that pins `clauses`. The first is the one that it is about, and gives its basis."""
    return lambda write: Draft(write, clauses)


def _faults(case: Case, claims: tuple[Claim, ...]) -> Iterator[str]:
    used = 0
    for claim, played in zip(claims, reference.play(case), strict=True):
        yield from broken(claim, played)
        used = len(played.requests) + (used if played.run.terms.resume else 0)
        if played.run.terms.outcome == "finished" and used != _rows(played.run):
            yield "it finishes with rows left in the cassette, which a runtime may report"


def _rows(run: Run) -> int:
    cassette = json.loads(run.cassette)
    return sum(len(cassette.get(rows, ())) for rows in ROW_LISTS)
