"""Detects a file's kind from its content, even if the file is invalid."""

import codecs
import os
import re
from pathlib import Path

from ingot_conform.validate.places import places
from ingot_conform.validate.results import Kind
from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.formats import transcript
from ingot_ref.hosts.manifest import MANIFEST
from ingot_ref.io import files, jsonio
from ingot_ref.project.source.layout import CASSETTES

STREAMS: tuple[Kind, ...] = ("events", "record")
LINE_SUFFIXES = (".jsonl", ".ndjson")
TOML: tuple[Kind, ...] = ("case", "case-extra", "baseline", "clauses")

_Signatures = dict[Kind, tuple[str, set[str]]]
"""For each kind, the top-level key that marks it, and a set of keys that only it has together."""

_JSON_SIGNATURES: _Signatures = {
    "ir": ("irVersion", {"requirements", "entry", "nodes"}),
    "cassette": ("cassetteVersion", {"agent", "interactions"}),
    "snapshot": ("ingotSnapshot", {"stoppedAt", "resumeAt", "bindings"}),
    "memory": ("ingotSnapshot", {"agent", "shape", "fields"}),
    "request": ("conformance", {"artifact", "cassette", "outDir"}),
    "report": ("reportVersion", {"contract", "backend", "cases", "compare"}),
    "script": ("scriptVersion", {"scriptVersion", "dialect", "models", "servers", "people"}),
    "traffic": ("trafficVersion", {"trafficVersion", "exchanges"}),
    "hand-back": ("unpriced", {"unpriced", "memory"}),
}
_TOML_SIGNATURES: _Signatures = {"case": ("what", {"outcome", "pins"})}
_OF_THE_COMPILER = {MANIFEST: "a project's manifest", "ingot.lock": "a project's lockfile"}
_COMPILERS_KEYS = {"lockVersion": "a project's lockfile", "configVersion": "a package's summary"}
_HEAD_BYTES = 2**16
_OPENS_AN_OBJECT = re.compile(rb"\A\s*\{|^\{", re.MULTILINE)  # Also matches below a stray comment.
_OF_A_RECORD = {"record", "startedUnix", "schemaVersion", "contained", "finishedUnix", "ok"}
_OF_A_RUN = re.compile(rb'"event"\s*:\s*"run(Started|Finished|Failed|Stopped)"|"node"\s*:')


def detect(path: str, name: str, is_named: bool) -> Kind | None:
    """Return the kind of the file at `path`, or `None` if it is not recognised.

    `is_named` means that the user named the file. Weaker evidence is then enough.
    """
    return _by_content(path, name, is_named) or _by_place(path, name)


def is_project_cassette(path: str) -> bool:
    """Return whether `ingot-ref test` would treat the file as a cassette."""
    parents = Path(os.path.abspath(path)).parents
    folder = next((p for p in parents if p.parts[-2:] == CASSETTES.parts), None)
    if not path.lower().endswith(".json") or folder is None or "__ingot_snapshots__" in path:
        return False
    root = folder.parent.parent
    return os.path.isfile(root / MANIFEST) or any(root.glob("*.ing"))


def cassette_beside(path: str) -> str:
    """Return the path of the cassette that the transcript at `path` belongs to."""
    stem = path.removesuffix(transcript.SUFFIX)
    return next(filter(os.path.isfile, (f"{stem}.JSON", stem)), f"{stem}.json")


def compilers_own(path: str, name: str) -> str | None:
    """Return a description of the file if only Ingot's compiler can check it, or else `None`."""
    if known := _OF_THE_COMPILER.get(os.path.basename(name)):
        return known
    with files.naming(name), open(path, "rb") as file:
        head = _as_utf8(file.read(_HEAD_BYTES))
    keys = _json_keys(head) if head.startswith(b"{") else set()
    return next((what for key, what in _COMPILERS_KEYS.items() if {key, "irVersion"} <= keys), None)


def _by_place(path: str, name: str) -> Kind | None:
    """Detect the kind from the file's name and folder, as for an empty or unfetched file."""
    if name.lower().endswith(".ir.json"):
        return "ir"
    if is_project_cassette(name):
        return "cassette"
    if name.endswith(".json") and Path(os.path.abspath(name)).parent.name == CASSETTES.name:
        # Other tools have a `cassettes` folder too, so claim only empty or unfetched files.
        with files.naming(name), open(path, "rb") as file:
            head = _as_utf8(file.read(_HEAD_BYTES))
        return "cassette" if not head.strip() or head.startswith(jsonio.LFS_POINTER) else None
    return None


def _by_content(path: str, name: str, is_named: bool) -> Kind | None:
    """Detect the kind from the file's first lines or its top-level keys."""
    with files.naming(name), open(path, "rb") as file:
        head = _as_utf8(file.read(_HEAD_BYTES))
        # Other programs use this suffix too, so it counts only next to a cassette.
        is_beside = name.endswith(transcript.SUFFIX) and os.path.isfile(cassette_beside(name))
        if is_beside or head.lstrip().startswith(transcript.FIRST_LINE[:-1].encode()):
            return "transcript"
        if kind := _stream(head, is_named):
            return kind
        if head.isspace() or not head:
            # A refused run has no events, but an empty pipe is more likely a command that failed.
            return "events" if is_named and name.lower().endswith(LINE_SUFFIXES) else None
        opening = _OPENS_AN_OBJECT.search(head)
        if opening and (is_named or name.lower().endswith(".json")):
            keys = _json_keys(head[opening.start() :] + _as_utf8(file.read(limits.FILE_BYTES)))
            is_ir = name.lower().endswith(".ir.json") and "irVersion" in keys
            if kind := "ir" if is_ir else _best(_JSON_SIGNATURES, keys, is_named):
                return kind
    if is_named or name.lower().endswith(".toml"):
        return _toml(head.decode(errors="replace"), name.lower(), is_named)
    return None


def _as_utf8(data: bytes) -> bytes:
    """Roughly convert UTF-16, so that such a file is recognised and gets the right error."""
    return data.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).replace(b"\0", b"")


def _stream(head: bytes, is_named: bool) -> Kind | None:
    for line in head.split(b"\n"):
        if line.startswith(b"{") and (
            b'"event"' in line or b'"record"' in line or b'Unix"' in line
        ):
            keys = _json_keys(line)
            if len(keys & _OF_A_RECORD) > 2:
                return "record"
            if "event" in keys and (is_named or _OF_A_RUN.search(line)):
                return "events"
    return None


def _json_keys(data: bytes) -> set[str]:
    try:
        return set(jsonio.parse(data))
    except FormatError:
        found = places(data.decode(errors="replace"), is_toml=False)
        return {str(path[0]) for path, _ in found if len(path) == 1}


def _toml(text: str, name: str, is_named: bool) -> Kind | None:
    paths = [path for path, _ in places(text, is_toml=True)]
    keys = {str(path[0]) for path in paths}
    if name.endswith("case.extra.toml"):
        return "case-extra"
    if is_named and "outcome" in keys:
        return "case"
    if "failures" in keys and (
        is_named or keys <= {"failures", "causes", "unsupported", "dialects"}
    ):
        return "baseline"
    if {"section", "basis", "rule"} <= {p[-1] for p in paths if p[0] == paths[0][0]}:
        return "clauses"
    return _best(_TOML_SIGNATURES, keys, is_named)


def _best(signatures: _Signatures, keys: set[str], is_named: bool) -> Kind | None:
    scores = {
        kind: len(others & keys) / len(others)
        for kind, (marker, others) in signatures.items()
        if others <= keys or (marker in keys and (is_named or (others - {marker}) & keys))
    }
    return max(scores, key=scores.__getitem__, default=None)
