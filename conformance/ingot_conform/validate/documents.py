"""Validates a file that holds one JSON or TOML document."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator

from ingot_conform.compare.findings import shown
from ingot_conform.suite.versions import RUNTIMES, order
from ingot_conform.suite.versions.features import features
from ingot_conform.validate import stored
from ingot_conform.validate.kinds import TOML
from ingot_conform.validate.places import places
from ingot_conform.validate.results import FaultAt, Findings, Kind, closest, did_you_mean, quoted
from ingot_conform.validate.shape import check_shape
from ingot_conform.validate.stored import Agents
from ingot_ref.document import check, ir
from ingot_ref.document.ir import Path
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_MOST_COMPARED = 500
"""Spelling suggestions are slow, so none is made if there are more candidates than this."""


def _check_ir(value: Json, _: Agents | None, __: Findings) -> Iterator[FaultAt]:
    for problem in check.problems(jsonio.convert(value, ir.AgentIr)):
        name, known = problem.undeclared or ("", ())
        meant = closest(name, known) if len(known) <= _MOST_COMPARED else None
        yield problem.path, shown(problem.message, width=300) + did_you_mean(meant)
    yield from _newer_than_its_stamp(value)


def _newer_than_its_stamp(document: Json) -> Iterator[FaultAt]:
    stamp = document["irVersion"]
    if stamp not in (own.ir for own in RUNTIMES.values()):
        return
    for feature in features(document):
        if order(feature.ir) > order(stamp):
            yield (
                feature.path,
                f"{feature.name} needs `irVersion` {feature.ir}, and this document states {stamp}",
            )


_MEANINGS: dict[Kind, Callable[[Json, Agents | None, Findings], Iterable[FaultAt]]] = {
    "ir": _check_ir,
    "cassette": stored.check_cassette,
    "snapshot": stored.check_snapshot,
    "memory": stored.check_memory,
    "case": stored.check_case,
}


def check_document(data: bytes, kind: Kind, agents: Agents | None, findings: Findings) -> None:
    """Check a document's syntax, schema and meaning, and add each error to `findings`."""
    text, is_toml = data.decode(), kind in TOML
    repeats: list[tuple[int, Path, str]] = []
    if is_toml:
        value = _parse_toml(text)
    else:
        try:
            # Inputs are free data, in which the last of a repeated key wins.
            value = jsonio.parse(data) if kind == "inputs" else jsonio.parse_strictly(data)
        except FormatError as error:
            if error.line is not None:
                raise FormatError(error.within_line, error.line) from None
            value = jsonio.parse(data)
            repeats = list(_repeats(text))

    problems = check_shape(kind, value)
    if kind in _MEANINGS and not problems:
        problems += _MEANINGS[kind](value, agents, findings)
    elif kind in _MEANINGS:
        findings.note("more checks will run once the errors in these fields are fixed")
    faults = [*repeats, *_located(problems, text, is_toml)]
    for line, path, message in sorted(faults, key=lambda fault: fault[0]):
        findings.add(line, path, message)


def _parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise FormatError("nested too deeply") from None
    except ValueError as error:
        why, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        number = int(line[1]) if line else _last_assignment(text)
        raise FormatError(f"not valid TOML: {why}", number) from None


def _last_assignment(text: str) -> int:
    """Return the line of the last key or item, where an unclosed string or list probably starts."""
    return max((line for _, line in places(text, is_toml=True)), default=1)


def _repeats(text: str) -> Iterator[tuple[int, Path, str]]:
    first_lines: dict[Path, int] = {}
    repeated: Path | None = None
    for path, line in places(text, is_toml=False):
        # Skip the inside of a key that was just reported.
        if repeated and path[:-1][: len(repeated)] == repeated:
            continue
        repeated = path if path in first_lines else None
        if repeated:
            message = f"appears twice in one object, first on line {first_lines[path]}"
            yield line, path, f"the key {quoted(str(path[-1]))} {message}"
        first_lines.setdefault(path, line)


def _located(problems: list[FaultAt], text: str, is_toml: bool) -> Iterator[tuple[int, Path, str]]:
    """Yield each problem with its line. A missing part gets the line of its nearest parent."""
    if not problems:
        return
    wanted = {prefix for path, _ in problems for prefix in _prefixes(path)}
    lines = {path: line for path, line in places(text, is_toml) if path in wanted}
    for path, message in problems:
        yield next((lines[p] for p in _prefixes(path) if p in lines), 1), path, message


def _prefixes(path: Path) -> Iterator[Path]:
    return (path[:length] for length in reversed(range(len(path) + 1)))
