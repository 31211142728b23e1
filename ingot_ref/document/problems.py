"""The `Problem` class, and the problems that both `validate` and a run can report."""

from collections.abc import Collection

import msgspec

from ingot_ref import limits
from ingot_ref.document.ir import Path
from ingot_ref.errors import LimitExceeded, MalformedIr


class Problem(msgspec.Struct, frozen=True):
    """Something that is wrong with a document, and the path to the faulty part."""

    path: Path
    message: str
    node: str | None = None
    """The node to name in the run's error, for a problem found before the run reaches that node."""
    refusal: type[MalformedIr] = MalformedIr
    undeclared: tuple[str, Collection[str]] | None = None
    """An undeclared name, and the declared names that it may be a misspelling of."""
    names: tuple[str, ...] = ()

    def error(self) -> MalformedIr:
        keys = [key for key in self.path if isinstance(key, str) and key != "nodes"]
        error = self.refusal(self.message).about(*keys, *self.names)
        error.node = self.node
        return error


def undeclared(path: Path, name: str, known: Collection[str], where: str) -> Problem:
    return Problem(path, f"`{name}` is not {where}", undeclared=(name, known))


def dangling(node_id: str, path: Path = ()) -> Problem:
    return Problem(
        path, f"the flow leads to `{node_id}`, and no node has that id", names=(node_id,)
    )


def nothing_to_collect(last_id: str, path: Path = ()) -> Problem:
    message = f"the body ends at `{last_id}`, which has no `binding` to collect"
    return Problem(path, message, names=(last_id, "binding"))


def too_deep(path: Path = ()) -> Problem:
    return Problem(
        path, f"regions nest more than {limits.REGION_DEPTH} deep", refusal=LimitExceeded
    )
