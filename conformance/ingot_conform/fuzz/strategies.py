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
from ingot_conform.suite.case import Case, Run
from ingot_ref.formats.contract import Extension

__all__ = ["cases", "runs"]


@st.composite
def cases(
    draw: st.DrawFn, extensions: Collection[Extension] = (), *, missing_outputs: bool = False
) -> Case:
    """Cases that any correct runtime passes, if it has contract 0.1 and these `extensions`.

    The goldens are what the reference does. With `resumption`, a case may have a second run. With
    `missing_outputs`, a few runs end without a declared output, which Ingot 0.9.0 gets wrong.
    """
    rng = RandomSource(lambda bound: draw(_below(bound)))
    return program(rng, extensions, missing_outputs=missing_outputs).case


def runs(
    extensions: Collection[Extension] = (), *, missing_outputs: bool = False
) -> st.SearchStrategy[Run]:
    """As `cases`, but single runs, which never stop at a checkpoint."""
    unstopped = [name for name in extensions if name != "resumption"]
    return cases(unstopped, missing_outputs=missing_outputs).map(lambda case: case.runs[0])


@cache
def _below(bound: int) -> st.SearchStrategy[int]:
    return st.integers(0, bound - 1)
