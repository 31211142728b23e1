"""A case in memory: what a backend is given, and what it must do. `layout.py` stores one."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import msgspec

from ingot_conform.suite.clauses import Basis, cite
from ingot_conform.suite.versions import NEWEST
from ingot_ref.formats.contract import Extension
from ingot_ref.formats.prices import Price
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json, Structure
from ingot_ref.usage import Count

Outcome: TypeAlias = Literal["finished", "failed", "stopped"]
Choice: TypeAlias = Literal[
    "failure-event", "refusal", "ill-formed", "policy-first", "budget-first", "quiet-callees"
]

LAST_EVENT = {"finished": "runFinished", "stopped": "runStopped"}
"""The last event for each outcome.

There is none for `failed`: such a run may have no events, or end on `runFinished` as Ingot's can.
"""

FLAT_SEPARATOR = "--"
"""Replaces `/` in the name of an exported case."""

WIRE_AREA = "live-wire"
"""The prefix of the name of a replay case whose answers come from the scripted servers."""


class Terms(Structure, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """The settings of one run of a case, and how it must end."""

    outcome: Outcome
    failure_names: str | tuple[str, ...] = ()
    """The failure message must contain this name, or one of these names."""
    says: tuple[str, ...] = ()
    """The run's text must contain each of these, however the run ends."""
    failure_differs: bool = False
    """Whether the failure message must differ from that of the previous run."""
    accepts: tuple[Choice, ...] = ()
    cassette: str = "cassette.json"
    """The path of the cassette, relative to the run's folder."""
    contract: str | None = None
    """A contract version to put in the request instead of the real one."""
    approvals: tuple[bool, ...] | None = None
    prices: tuple[Price, ...] | None = None
    unpriced: tuple[str, ...] = ()
    """The models that the run must hand back as unpriced."""
    max_steps: Count | None = None
    stop_at: str | None = None
    resume: bool = False
    """Whether to resume from the snapshot of the last run that stopped."""

    @property
    def names(self) -> tuple[str, ...]:
        names = self.failure_names
        return (names,) if isinstance(names, str) else names

    def has_name(self, failure: str) -> bool:
        return any(name.lower() in failure.lower() for name in self.names)


class Manifest(Terms, frozen=True, kw_only=True):
    """A `case.toml`: what the case is about, the terms of its first run, and any later runs."""

    what: str
    pins: tuple[str, ...] = ()
    clauses: tuple[str, ...] = ()
    basis: Basis | None = None
    then: tuple[Terms, ...] = ()

    @property
    def rules(self) -> list[str]:
        return list(self.pins) or cite(self.clauses)


class Golden(msgspec.Struct, frozen=True):
    """What a run must produce."""

    events: list[bytes] = []
    outputs: dict[str, bytes] = {}
    memory: Json = None
    """The persistent memory that the run must hand back, if the case tests that."""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One run of a case. Files are kept as bytes, since a case may test their exact form."""

    terms: Terms
    artifact: bytes
    cassette: bytes
    inputs: bytes
    agents: dict[str, bytes] = {}
    memory: bytes | None = None
    script: bytes | None = None
    """The servers' script, for a live run.

    `cassette` is then a replay that gives the same golden.
    """
    golden: Golden = Golden()
    spec: str = NEWEST
    """The version of the Runtime spec that the files are written for."""

    @property
    def needs(self) -> set[Extension]:
        terms = self.terms
        needed: dict[Extension, object] = {
            "agents": self.agents,
            "approvals": terms.approvals is not None,
            "prices": terms.prices is not None,
            "step-cap": terms.max_steps is not None,
            "memory": self.memory is not None or self.golden.memory is not None,
            "resumption": terms.stop_at is not None or terms.resume,
        }
        return {extension for extension, is_needed in needed.items() if is_needed}


class Case(msgspec.Struct, frozen=True):
    """A conformance case: its name, its manifest, and one or more runs."""

    name: str
    manifest: Manifest
    runs: list[Run]

    @property
    def needs(self) -> set[Extension]:
        """The extensions that this case needs beyond contract 0.1."""
        return set().union(*(run.needs for run in self.runs))

    @property
    def is_live(self) -> bool:
        return self.runs[0].script is not None

    @property
    def is_extended(self) -> bool:
        return self.is_live or bool(self.needs)


def area_of(name: str) -> str:
    area, *rest = re.split(f"/|{FLAT_SEPARATOR}", name)
    return area if rest else "cases"


def with_runs(case: Case, runs: list[Run]) -> Case:
    """Return `case` with these runs, and with a manifest that states their terms."""
    first = {name: getattr(runs[0].terms, name) for name in Terms.__struct_fields__}
    later = tuple(run.terms for run in runs[1:])
    return Case(case.name, msgspec.structs.replace(case.manifest, **first, then=later), runs)


def stored_memory(runs: Sequence[Run]) -> bytes | None:
    """Return the memory that the last of `runs` starts with: the latest supplied or handed back."""
    for run in reversed(runs):
        if run is not runs[-1] and run.golden.memory is not None:
            return jsonio.compact(run.golden.memory)
        if run.memory is not None:
            return run.memory
    return None
