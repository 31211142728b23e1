"""The verdict on one case, as data."""

from typing import Literal, TypeAlias, get_args

from ingot_conform.compare.findings import Finding
from ingot_conform.suite.case import area_of
from ingot_conform.suite.clauses import Basis
from ingot_ref.formats.contract import DIALECTS
from ingot_ref.io.jsonio import Structure

Verdict: TypeAlias = Literal["pass", "fail", "crash", "timeout", "unsupported", "advice"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

NEVER_DEMANDED = {
    "self-calls",
    *DIALECTS,
    "mcp-stdio",
    "mcp-http",
    "shared-snapshots",
    "handwritten-ir",
    "repeated-stops",
}
"""The features that even `--strict` does not demand.

It does demand some dialect: a runtime with none lacks `model-dialect`, which is not listed here.
"""


class CaseResult(Structure, frozen=True, kw_only=True):
    """The verdict on one case. The first five fields are those of Ingot's own report."""

    case: str
    what: str
    pins: list[str]
    passed: bool
    findings: list[str]
    verdict: Verdict
    basis: Basis | None = None
    clauses: tuple[str, ...] = ()
    since: str | None = None
    """The first version of the Runtime spec that the case applies to."""
    details: tuple[Finding, ...] = ()
    """The findings again, each with its cause and a diff."""
    same_bytes: bool | None = None
    """Whether the bytes are Ingot's, whatever was compared. Absent if the case was not judged."""
    against_specs: tuple[Finding, ...] | None = None
    """The findings that remain under `--compare spec`."""
    guilty: tuple[str, ...] = ()
    """The clauses that its failure is blamed on. They need not be among its `clauses`."""
    suspects: tuple[str, ...] = ()
    """If the first of `guilty` is only a likely cause, that clause and up to two runners-up."""
    size: int = 0
    """For a failure, the bytes of the case's documents, data and events."""
    lacks: tuple[str, ...] = ()
    """If the case is unsupported, the features that the backend lacks."""
    dialects: dict[str, Verdict] = {}
    """For a live case that calls a model, the verdict in each dialect in which it ran."""
    backend_said: tuple[str, ...] = ()
    """The backend's own error text, and the plain lines of its stderr."""
    rerun: str | None = None
    known: str | None = None
    """The baseline's reason for this failure."""

    @property
    def area(self) -> str:
        return area_of(self.case)

    @property
    def is_live(self) -> bool:
        return self.area.startswith("live-")

    @property
    def failing_dialects(self) -> list[str]:
        return [name for name, own in self.dialects.items() if own not in ("pass", "unsupported")]

    @property
    def cause(self) -> str:
        return self.details[0].cause if self.details else self.verdict

    @property
    def title(self) -> str:
        """The cause, in words for a person."""
        return self.details[0].title if self.details else self.verdict

    def falls_short(self, strict: bool = False) -> bool:
        """Return whether the case fails the run, unless a baseline excuses it."""
        if self.basis == "advice":
            return False
        if self.verdict == "unsupported":
            return strict and NEVER_DEMANDED.isdisjoint(self.lacks)
        return not self.passed
