"""Hooks with which a host can make runs faster. They never change what a document means."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import msgspec

from ingot_ref.document.ir import AgentIr
from ingot_ref.document.nodes import Parallel
from ingot_ref.document.program import Program
from ingot_ref.io.jsonio import Json

FanOutHook: TypeAlias = Callable[
    [Any, Parallel, list[Json]], AbstractContextManager[Iterable[Json]]
]


class Hooks(msgspec.Struct, frozen=True):
    """Lets a host start a fan-out's calls early, and caches the documents already checked.

    Runs that share a `Hooks` object check each document only once.
    """

    fan_out: FanOutHook = lambda frame, node, elements: nullcontext(elements)
    """Wraps the elements of a fan-out, so that a host can fetch their answers ahead of the run."""
    programs: dict[int, Program] = {}
    """Checked programs by the `id()` of their document, because agent names are not unique.

    Each program keeps its document alive, so an `id()` is never reused.
    """

    def program(self, ir: AgentIr) -> Program:
        """Return `ir` checked and ready to run."""
        if id(ir) not in self.programs:
            self.programs[id(ir)] = Program(ir)
        return self.programs[id(ir)]
