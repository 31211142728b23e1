"""Putting a fault into the reference, and taking it out again."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import msgspec

import ingot_ref.adapter  # noqa: F401 - loads every module that may hold a copy of a name.
from ingot_ref.interpreter import flow

Call = Callable[..., Any]


class Fault(msgspec.Struct):
    faulty: Call
    """Stands in for each of `places`, and gets the original first."""
    clause: str | None
    """The clause that it offends. None for one that kills its process."""
    places: list[tuple[Any, Any]] = []


FAULTS: dict[str, Fault] = {}


def fault(owner: Any, key: Any, clause: str | None) -> Callable[[Call], None]:
    """The decorated function is to stand in for `key` of `owner`."""

    def register(faulty: Call) -> None:
        name = faulty.__name__.replace("_", "-")
        FAULTS.setdefault(name, Fault(faulty, clause)).places.append((owner, key))

    return register


def at_node(kind: type, clause: str | None) -> Callable[[Call], None]:
    return fault(flow._EXECUTE, kind, clause)


@contextmanager
def seeded(*faults: Fault) -> Iterator[None]:
    with ExitStack() as patches:
        for one in faults:
            for owner, key in one.places:
                _patch(patches, owner, key, one.faulty)
        yield


def _patch(patches: ExitStack, owner: Any, key: Any, faulty: Call) -> None:
    original = owner[key] if isinstance(owner, dict) else getattr(owner, key)
    inner = original.fget if isinstance(original, property) else original

    def patched(*arguments: Any, **named: Any) -> Any:
        return faulty(inner, *arguments, **named)

    if isinstance(owner, dict):
        patches.enter_context(mock.patch.dict(owner, {key: patched}))
        return
    modules = [module for name, module in sys.modules.items() if name.startswith("ingot_ref.")]
    for holder in {owner, *(module for module in modules if vars(module).get(key) is original)}:
        stand_in = patched if inner is original else property(patched)
        patches.enter_context(mock.patch.object(holder, key, stand_in))
