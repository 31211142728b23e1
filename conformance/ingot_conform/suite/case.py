"""A case in memory: what a backend is asked, and what it must do. `layout.py` stores one."""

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
"""By outcome. A run that fails may have no events, or end on a `runFinished`, as Ingot's can."""

FLAT_SEPARATOR = "--"
"""Stands for `/` in the name of an exported case."""

WIRE_AREA = "live-wire"
"""Before the name of a replay case whose answers come from the scripted servers."""


class Terms(Structure, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """The settings of one run of a case, and how it must end."""

    outcome: Outcome
    failure_names: str | tuple[str, ...] = ()
    """The failure's text must hold this, or one of these."""
    says: tuple[str, ...] = ()
    """The run's text must hold each of these, however it ends."""
    failure_differs: bool = False
    """Whether the failure's text must differ from that of the run before."""
    accepts: tuple[Choice, ...] = ()
    cassette: str = "cassette.json"
    """A path, from the run's folder."""
    contract: str | None = None
    """A version to claim in the request in place of the true one."""
    approvals: tuple[bool, ...] | None = None
    prices: tuple[Price, ...] | None = None
    unpriced: tuple[str, ...] = ()
    """The models that the run must hand back as unpriced."""
    max_steps: Count | None = None
    stop_at: str | None = None
    resume: bool = False
    """Whether to go on from the snapshot of the last run that stopped."""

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
    """The persistent memory to hand back, if the case is about that."""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One request. Documents stay bytes, because a case may be about their spelling or a fault."""

    terms: Terms
    artifact: bytes
    cassette: bytes
    inputs: bytes
    agents: dict[str, bytes] = {}
    memory: bytes | None = None
    script: bytes | None = None
    """What the servers do, in a live run. Its cassette is then the replay that has its golden."""
    golden: Golden = Golden()
    spec: str = NEWEST
    """The version of the Runtime spec that it is presented for."""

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
    name: str
    manifest: Manifest
    runs: list[Run]

    @property
    def needs(self) -> set[Extension]:
        """What contract 0.1 cannot express of this case."""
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
    """`case` with other runs, and a manifest that states their terms."""
    first = {name: getattr(runs[0].terms, name) for name in Terms.__struct_fields__}
    later = tuple(run.terms for run in runs[1:])
    return Case(case.name, msgspec.structs.replace(case.manifest, **first, then=later), runs)


def stored_memory(runs: Sequence[Run]) -> bytes | None:
    """What the last of `runs` starts from: the latest memory that was stated or handed back."""
    for run in reversed(runs):
        if run is not runs[-1] and run.golden.memory is not None:
            return jsonio.compact(run.golden.memory)
        if run.memory is not None:
            return run.memory
    return None
