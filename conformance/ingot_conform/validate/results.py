"""The results of validation, and helpers for wording its messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, TypeAlias

from ingot_conform.compare.findings import shown
from ingot_ref.document.ir import Path
from ingot_ref.io.jsonio import Structure, always_written

Kind: TypeAlias = Literal[
    "ir",
    "events",
    "record",
    "cassette",
    "transcript",
    "snapshot",
    "memory",
    "request",
    "hand-back",
    "case",
    "case-extra",
    "script",
    "traffic",
    "inputs",
    "baseline",
    "report",
    "clauses",
]
FaultAt: TypeAlias = tuple[Path, str]
"""An error's path and message, before its line is known."""

MAX_ERRORS = 20


class Fault(Structure, frozen=True):
    """One thing that is wrong with a file."""

    line: int
    field: str
    """The path to the field, such as `nodes[3].next`. Empty if the error is not in one field."""
    message: str


class Validation(Structure, frozen=True, kw_only=True):
    """The result for one file."""

    file: str
    kind: Kind | None
    """Null if the file is of no known kind."""
    valid: bool
    checked: bool = True
    """False for a file that only the compiler can check, such as `ingot.lock`.

    It counts as valid.
    """
    ir: str | None = None
    """The IR document or source file that was found for this file and that it was checked against.
    """
    unfinished: bool = always_written(False)
    """Whether it is a stream or a record that stops before its run has ended."""
    on_purpose: bool = always_written(False)
    """Whether a case breaks the file on purpose. It then counts as valid."""
    errors: list[Fault] = always_written([])
    omitted: int = always_written(0)
    """How many more errors were found but not listed."""
    notes: list[str] = always_written([])
    """What was skipped, assumed or left unchecked."""


class Summary(Structure, frozen=True):
    """What `ingot-conform validate --json` prints."""

    valid: bool
    files: list[Validation]


class Findings:
    """Collects the errors and notes for one file. Errors beyond `limit` are only counted."""

    def __init__(self, limit: int) -> None:
        self.errors: list[Fault] = []
        self.omitted = 0
        self.notes: list[str] = []
        self.unfinished = False
        self._limit = limit

    @property
    def is_full(self) -> bool:
        return len(self.errors) >= self._limit

    def add(self, line: int, path: Path, message: str) -> None:
        if self.is_full:
            self.omitted += 1
            return
        steps = (f"[{s}]" if isinstance(s, int) else f".{shown(s, width=60)}" for s in path)
        self.errors.append(Fault(line, "".join(steps).removeprefix("."), message))

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < MAX_ERRORS:
            self.notes.append(text)

    def result(self, file: str, kind: Kind | None) -> Validation:
        return Validation(
            file=file,
            kind=kind,
            valid=not self.errors,
            unfinished=self.unfinished and not self.errors,
            errors=self.errors,
            omitted=self.omitted,
            notes=self.notes,
        )


def quoted(name: str) -> str:
    return f"`{shown(name, width=80)}`"


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the name in `known` that `word` is probably a misspelling of, if any."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[close[0]] if close else None


def did_you_mean(meant: str | None) -> str:
    return "" if meant is None else f"; did you mean {quoted(meant)}?"
