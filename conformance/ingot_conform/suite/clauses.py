"""The clause register: every rule that a case can test, by id."""

from collections.abc import Iterable
from functools import cache
from typing import Literal, TypeAlias, get_args

from ingot_conform import bundled
from ingot_ref.io import files
from ingot_ref.io.jsonio import Structure

Basis: TypeAlias = Literal["spec", "de-facto", "advice"]
BASES: tuple[Basis, ...] = get_args(Basis)


class Clause(Structure, frozen=True, forbid_unknown_fields=True):
    """One rule, which a spec states, Ingot 0.9.0 follows (de facto), or this kit advises."""

    section: str
    basis: Basis
    rule: str
    since: str | None = None
    """The Runtime version that introduced it, if that does not follow from `section`."""
    changed: dict[str, str] = {}
    """How each later Runtime version amended it, without making an earlier case wrong."""
    withdrawn: str | None = None
    """The first Runtime version in which it no longer holds."""
    untestable: str | None = None
    """Why no black-box case can exist."""
    live: bool = False
    """Whether only a live case can test it."""
    needs: tuple[str, ...] = ()
    """The traits that a case needs in order to expose a breach. Each entry is an alternative."""
    symptoms: tuple[str, ...] = ()
    """The usual symptoms of a breach. Each entry is an alternative."""


@cache
def register() -> dict[str, Clause]:
    return files.read_toml(bundled.CLAUSES, dict[str, Clause])


def cite(ids: Iterable[str]) -> list[str]:
    """Return a line for each clause, with its section, its rule and its id."""
    return [
        f"{clause.section} — {clause.rule} [{id_}]" if (clause := register().get(id_)) else id_
        for id_ in ids
    ]
