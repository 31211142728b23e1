"""One way of differing from the reference."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeAlias

from msgspec.structs import replace

from ingot_conform.suite.case import Run
from ingot_ref import IngotError
from ingot_ref.interpreter import flow, values
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

Object: TypeAlias = dict[str, Json]
Wrapper: TypeAlias = tuple[Any, Any, Callable[..., Any]]
"""A module, class or table; a name in it; and what to call instead, with the original first."""


@dataclass(frozen=True)
class Side:
    wraps: Sequence[Wrapper] = ()
    request: Callable[[Run], Run] | None = None
    events: Callable[[list[Object], Run, IngotError | None], list[Object]] | None = None
    """Rewrites the stream of a run, given its failure."""
    output: Callable[[Json], Json] | None = None
    """Rewrites each part of a JSON output."""
    spelling: Mapping[str, Json] = field(default_factory=dict)
    """Settings of `runtime.Spelling`."""
    wording: Mapping[type[IngotError], str] = field(default_factory=dict)
    """The whole text of a failure, by its cause."""


def wrapping(owner: Any, names: str | Iterable[str], wrapper: Callable[..., Any]) -> list[Wrapper]:
    return [(owner, name, wrapper) for name in ([names] if isinstance(names, str) else names)]


def each_event(change: Callable[[Object], Object]) -> Side:
    return Side(events=lambda stream, run, error: list(map(change, stream)))


def editing(
    document: Callable[[Object], object] | None = None,
    cassette: Callable[[Object], object] | None = None,
) -> Callable[[Run], Run]:
    """A change of the request that edits its documents or its cassette in place."""

    def request(run: Run) -> Run:
        agents = {name: _edited(data, document) for name, data in run.agents.items()}
        artifact, recording = _edited(run.artifact, document), _edited(run.cassette, cassette)
        return replace(run, artifact=artifact, agents=agents, cassette=recording)

    return request


def _edited(data: bytes, edit: Callable[[Object], object] | None) -> bytes:
    if edit is None:
        return data
    value = jsonio.parse(data)
    edit(value)
    return jsonio.as_given(value)


def forms_in(part: Json) -> Iterator[Object]:
    """Every object with a `kind` in a document's nodes, except in the data of a literal."""
    if isinstance(part, dict) and "kind" in part:
        yield part
        if part["kind"] == "literal":
            return
    if isinstance(part, (dict, list)):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from forms_in(inner)


@contextmanager
def taken(sides: Iterable[Side]) -> Iterator[None]:
    """Puts the wrappers of `sides` into the reference, for this whole process."""
    with ExitStack() as undo:
        for owner, name, wrapper in (one for side in sides for one in side.wraps):
            original = owner[name] if isinstance(owner, dict) else getattr(owner, name)
            wrapped = _bound(wrapper, original)
            if isinstance(owner, type):
                undo.callback(setattr, owner, name, original)
                setattr(owner, name, wrapped)
                continue
            for table, key in _uses(original) if isinstance(owner, ModuleType) else [(owner, name)]:
                undo.callback(table.__setitem__, key, original)
                table[key] = wrapped
        yield


def _bound(wrapper: Callable[..., Any], original: Any) -> Callable[..., Any]:
    return lambda *args, **keywords: wrapper(original, *args, **keywords)


def _uses(function: object) -> list[tuple[dict[Any, Any], Any]]:
    """Each module of the reference that has imported `function`, and each table that holds it."""
    modules = [module for name, module in sys.modules.items() if name.startswith("ingot_ref.")]
    tables: list[dict[Any, Any]] = [*map(vars, modules), flow._EXECUTE, values._FORMS]
    return [(table, key) for table in tables for key in table if table[key] is function]
