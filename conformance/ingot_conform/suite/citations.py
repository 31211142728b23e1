"""Links each clause to its section of Ingot's specs, and to the lines that implement it.

A line of the reference cites a clause in a comment, as `# [fallback.taken]`. A comment on a line of
its own refers to the line below.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import msgspec

import ingot_ref
from ingot_conform.suite.clauses import Clause
from ingot_ref.io import files

_SPECS = "https://github.com/mathissdupont/ingot/blob/v0.9.0/specs"
_CITATION = re.compile(r"(?<= )\[([a-z-]+\.[a-z0-9-]+)\]")


class _Spec(msgspec.Struct):
    file: str
    anchors: dict[str, str]


def url_of(clause: Clause) -> str | None:
    """Return the URL of the clause's first section, or `None` if no spec has the clause."""
    found = re.match(r"(.*?) §([\d.]*\d)", clause.section)
    if found is None:
        return None
    spec = _specs()[found[1]]
    return f"{_SPECS}/{spec.file}#{spec.anchors[found[2]]}"


@cache
def _specs() -> dict[str, _Spec]:
    return files.read_toml(Path(__file__).with_name("sections.toml"), dict[str, _Spec])


@cache
def cited_lines() -> dict[str, list[str]]:
    """Return the lines that cite each clause, as `ingot_ref/errors.py:12`."""
    package, places = Path(ingot_ref.__file__).parent, defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package.parent).as_posix()
        for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
            code, _, comment = line.partition("#")
            for clause in _CITATION.findall(comment):
                places[clause].append(f"{name}:{number if code.strip() else number + 1}")
    return dict(places)


def sources(id_: str, clause: Clause) -> list[str]:
    """Return labelled lines that say where to read the clause, and where it is implemented."""
    lines = [f"code: {place}" for place in cited_lines().get(id_, ())]
    return [f"spec: {url}", *lines] if (url := url_of(clause)) else lines
