"""The versions of the Runtime spec, and which of them a clause belongs to.

`features.py` finds the versions that a document needs, and `cases.py` those that a case applies to.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ingot_conform.suite.clauses import register


class Companions(NamedTuple):
    """The versions of the other specs that go with one version of the Runtime spec."""

    ir: str
    cassette: str
    language: str
    mcp: str


# fmt: off
RUNTIMES = {
    "0.1": Companions(ir="0.1", cassette="0.1", language="0.1", mcp="0.1"),
    "0.2": Companions(ir="0.2", cassette="0.2", language="0.2", mcp="0.1"),
    "0.3": Companions(ir="0.2", cassette="0.2", language="0.2", mcp="0.1"),
    "0.4": Companions(ir="0.2", cassette="0.2", language="0.2", mcp="0.1"),
    "0.5": Companions(ir="0.2", cassette="0.2", language="0.2", mcp="0.2"),
    "0.6": Companions(ir="0.3", cassette="0.3", language="0.3", mcp="0.2"),
    "0.7": Companions(ir="0.4", cassette="0.3", language="0.4", mcp="0.2"),
}
# fmt: on
OLDEST, *_, NEWEST = RUNTIMES

UNSTATED = "0.7"
"""The version assumed for a report or baseline that states none.

It stays fixed as `NEWEST` rises.
"""

BEFORE_STRINGS_WIDEN = ("0.1", "0.2", "0.3")
"""The Language versions in which a `string` cannot be used as `text` (Language 0.4 §2)."""

CASSETTE_LISTS = {"interactions": "0.1", "toolCalls": "0.2", "consultations": "0.3"}
"""Each list of a cassette, and the version of the cassette format that added it."""

_COMPANIONS = {"Agent IR": "ir", "Language": "language", "MCP binding": "mcp"}


@cache
def order(version: str) -> tuple[int, ...]:
    """Return a key by which 0.10 sorts after 0.9."""
    return tuple(map(int, version.split(".")))


def latest(versions: Iterable[str]) -> str:
    return max(versions, key=order, default=OLDEST)


@cache
def first_runtime(companion: str, version: str) -> str:
    """Return the first Runtime version whose `Companions` field `companion` equals `version`."""
    return next(name for name, own in RUNTIMES.items() if getattr(own, companion) == version)


class Range(NamedTuple):
    """The Runtime versions from `since`, up to but not including `withdrawn`."""

    since: str
    withdrawn: str | None = None

    def includes(self, spec: str) -> bool:
        is_withdrawn = self.withdrawn is not None and order(self.withdrawn) <= order(spec)
        return order(self.since) <= order(spec) and not is_withdrawn

    def __str__(self) -> str:
        if self.withdrawn is None:
            return f"Runtime {self.since} and later"
        return f"Runtime {self.since} until {self.withdrawn} withdrew it"


def range_of_clauses(ids: Iterable[str], since: str = OLDEST) -> Range:
    """Return the versions from `since` on that have all these clauses. Unknown ids are skipped."""
    known = [id_ for id_ in ids if id_ in register()]
    withdrawals = [version for id_ in known if (version := register()[id_].withdrawn)]
    since = latest([since, *map(_introduced, known)])
    return Range(since, min(withdrawals, key=order, default=None))


def in_force(clause: str, spec: str) -> bool:
    return range_of_clauses([clause]).includes(spec)


@cache
def _introduced(id_: str) -> str:
    """Return the Runtime version that introduced a clause.

    A clause that no spec states gets the oldest version of any clause with the same prefix.
    """
    if stated := _stated_version(id_):
        return stated
    family = id_.partition(".")[0] + "."
    relatives = (_stated_version(other) for other in register() if other.startswith(family))
    return min(filter(None, relatives), key=order, default=OLDEST)


def _stated_version(id_: str) -> str | None:
    clause = register()[id_]
    section = re.match(r"(.*?) (\d+\.\d+) §", clause.section)
    if clause.since or section is None:
        return clause.since
    spec, version = section.groups()
    return version if spec == "Runtime" else first_runtime(_COMPANIONS[spec], version)
