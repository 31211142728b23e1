"""Finds a suite's cases, and selects among them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import msgspec

from ingot_conform import bundled
from ingot_conform.errors import CannotJudge
from ingot_conform.suite import layout
from ingot_conform.suite.case import FLAT_SEPARATOR, WIRE_AREA, Case, Manifest, area_of
from ingot_conform.suite.clauses import Basis
from ingot_conform.suite.versions import NEWEST, range_of_clauses
from ingot_conform.suite.versions.cases import range_of
from ingot_ref.io import files
from ingot_ref.io.text import escaped_path

CASES, EXTENDED = "cases", "extended"
"""The folders of a suite. Ingot's runner reads only the first."""


class Entry(msgspec.Struct, frozen=True, dict=True):
    """A case that was found on disk. Its files are read only when they are needed."""

    name: str
    folder: str
    is_live: bool = False

    @cached_property
    def manifest(self) -> Manifest:
        return layout.read_manifest(self.folder)

    def load(self, *, goldens: bool = True) -> Case:
        return layout.read_case(self.name, self.folder, self.manifest, goldens=goldens)

    def applies_to(self, spec: str) -> bool:
        if not range_of_clauses(self.manifest.clauses).includes(spec):
            return False
        # The newest version has every feature, so the files need not be read for it.
        return spec == NEWEST or range_of(self.load()).includes(spec)


def find_cases(suite: files.PathLike | None = None, *, live: bool = False) -> list[Entry]:
    """Return the cases under `suite` in name order. The default is the bundled suite.

    Cases that have a script are included only with `live`.
    """
    suite = os.fspath(bundled.SUITE if suite is None else suite)
    roots = [os.path.join(suite, name) for name in (CASES, EXTENDED)]
    found: dict[str, Entry] = {}
    for root in list(filter(os.path.isdir, roots)) or [suite]:
        for entry in _walk(root, ""):
            if found.setdefault(entry.name, entry) is not entry:
                raise CannotJudge(f"{suite}: two cases are named `{entry.name}`")
    if not found:
        raise CannotJudge(f"{suite}: no cases here; a suite holds {CASES}/NAME/{layout.MANIFEST}")
    entries = [found[name] for name in sorted(found) if live or not found[name].is_live]
    if not entries:
        raise CannotJudge(f"{suite}: every case here has a {layout.SCRIPT}, and needs --live")
    return entries


def case_names(suite: files.PathLike | None) -> set[str]:
    """Return every case name that a baseline may contain, including those of live cases."""
    names = {entry.name for entry in find_cases(suite, live=True)}
    return names | {f"{WIRE_AREA}/{name}" for name in names}


def _walk(folder: str, name: str) -> Iterator[Entry]:
    with files.naming(folder):
        children = os.listdir(folder)
    # A folder that has lost its manifest is still a case, and loading it will say what is missing.
    if layout.MANIFEST in children or layout.ARTIFACT in children:
        name = escaped_path(name or os.path.basename(os.path.abspath(folder)))
        yield Entry(name, folder, layout.SCRIPT in children)
        return
    for child in children:
        path = os.path.join(folder, child)
        if not child.startswith(".") and os.path.isdir(path):
            yield from _walk(path, f"{name}/{child}" if name else child)


def select(
    entries: list[Entry],
    globs: Sequence[str] = (),
    clauses: Sequence[str] = (),
    basis: Basis | None = None,
) -> list[Entry]:
    """Return the entries that pass every filter. A pattern that matches nothing is an error."""
    if globs:
        entries = _matching("case", globs, entries, [_names_of(e.name) for e in entries])
    if clauses:
        entries = _matching("clause", clauses, entries, [e.manifest.clauses for e in entries])
    if basis:
        entries = [entry for entry in entries if entry.manifest.basis == basis]
        if not entries:
            raise CannotJudge(f"none of the chosen cases has the basis `{basis}`")
    return entries


def of_the_specs(entries: list[Entry]) -> list[Entry]:
    """Return the entries that `--compare spec` judges, which excludes de facto and advice cases."""
    if kept := [entry for entry in entries if entry.manifest.basis in ("spec", None)]:
        return kept
    raise CannotJudge("each chosen case is de facto or advice, and `--compare spec` runs neither")


def of_version(entries: list[Entry], spec: str) -> list[Entry]:
    """Return the entries that apply to Runtime `spec`."""
    if kept := [entry for entry in entries if entry.applies_to(spec)]:
        return kept
    first = entries[0]
    raise CannotJudge(
        f"none of the chosen cases applies to Runtime {spec}; "
        f"`{first.name}` is for {range_of(first.load())}"
    )


def shard(entries: list[Entry], index: int, count: int) -> list[Entry]:
    """Return shard `index` of `count`, from 1. Taking every Nth case spreads each area evenly."""
    return entries[index - 1 :: count]


def _names_of(name: str) -> tuple[str, ...]:
    """Return what `--case` can match: the name, the name before it was exported, and the area."""
    return name, name.replace(FLAT_SEPARATOR, "/"), area_of(name)


def _matching(
    noun: str, patterns: Iterable[str], entries: list[Entry], names: Sequence[tuple[str, ...]]
) -> list[Entry]:
    chosen: set[int] = set()
    for pattern in patterns:
        matches = {
            index
            for index, own in enumerate(names)
            if pattern in own or any(fnmatchcase(name, pattern) for name in own)
        }
        if not matches:
            raise CannotJudge(f"no {noun} matches `{pattern}`{_suggestion(pattern, names)}")
        chosen |= matches
    return [entries[index] for index in sorted(chosen)]


def _suggestion(pattern: str, names: Sequence[tuple[str, ...]]) -> str:
    from difflib import get_close_matches

    known = sorted({name for own in names for name in own})
    if pattern.startswith("live-") and not any(name.startswith("live-") for name in known):
        return "; live cases need --live"
    close = (
        [name for name in known if name.endswith(f"/{pattern}")]
        or [name for name in known if pattern in name]
        or get_close_matches(pattern, known)
    )
    return f"; did you mean `{close[0]}`?" if close else ""
