"""What a host may do to make runs faster. Nothing here changes what a document means."""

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
    """Runs that share one of these check each document only once."""

    fan_out: FanOutHook = lambda frame, node, elements: nullcontext(elements)
    """Hands a fan-out its own elements, so that a host can fetch their answers ahead of the run."""
    programs: dict[int, Program] = {}
    """By the identity of the document, which the program keeps alive. Names are not unique."""

    def program(self, ir: AgentIr) -> Program:
        """Return `ir` checked and ready to run."""
        if id(ir) not in self.programs:
            self.programs[id(ir)] = Program(ir)
        return self.programs[id(ir)]
