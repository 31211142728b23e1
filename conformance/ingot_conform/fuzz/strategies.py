"""Hypothesis strategies for well-typed Agent IR, with its inputs and a matching cassette.

    @given(cases())
    def test_my_runtime(case):
        run = case.runs[0]
        assert my_runtime(run.artifact, run.cassette, run.inputs) == run.golden.events

They draw from the generator that `ingot-conform fuzz` uses.
"""

from collections.abc import Collection
from functools import cache

from hypothesis import strategies as st

from ingot_conform.fuzz.programs.generate import program
from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_conform.fuzz.programs.sketch import Avoided
from ingot_conform.suite.case import Case, Run
from ingot_conform.suite.versions import NEWEST, RUNTIMES
from ingot_conform.suite.versions.cases import presented
from ingot_ref.errors import listing
from ingot_ref.formats.contract import Extension

__all__ = ["cases", "runs"]


@st.composite
def cases(
    draw: st.DrawFn,
    extensions: Collection[Extension] = (),
    *,
    avoid_ingot_faults: bool = False,
    specs_only: bool = False,
    missing_outputs: bool | None = None,
    spec: str = NEWEST,
) -> Case:
    """Return a strategy for cases that suit a runtime with contract 0.1 and these `extensions`.

    With `resumption`, a case may have a second run. `avoid_ingot_faults` leaves out what Ingot
    0.9.0 gets wrong, and `specs_only` leaves out de facto behaviour. One of Ingot's faults concerns
    runs that end without a declared output, and `missing_outputs` turns those runs on or off
    separately. `spec` is the version of the Runtime spec, as for `--spec`.
    """
    if spec not in RUNTIMES:
        raise ValueError(f"`spec` must be one of {listing(RUNTIMES)}")
    rng = RandomSource(lambda bound: draw(_below(bound)))
    avoided = Avoided(ingot_faults=avoid_ingot_faults, de_facto=specs_only, after=spec)
    made = program(rng, extensions, avoided=avoided, missing_outputs=missing_outputs)
    return presented(made.case, spec)


def runs(
    extensions: Collection[Extension] = (),
    *,
    avoid_ingot_faults: bool = False,
    specs_only: bool = False,
    missing_outputs: bool | None = None,
    spec: str = NEWEST,
) -> st.SearchStrategy[Run]:
    """Return a strategy like `cases`, but for single runs that never stop at a checkpoint."""
    return cases(
        [name for name in extensions if name != "resumption"],
        avoid_ingot_faults=avoid_ingot_faults,
        specs_only=specs_only,
        missing_outputs=missing_outputs,
        spec=spec,
    ).map(lambda case: case.runs[0])


@cache
def _below(bound: int) -> st.SearchStrategy[int]:
    return st.integers(0, bound - 1)
