"""The checks of a live run. Each is a pure function of the servers' log and the run's output."""

import inspect

from ingot_conform.compare.findings import Finding
from ingot_conform.live.checks import always, files, mcp, models, order
from ingot_conform.live.checks.base import CHECKS, ObservedRun
from ingot_conform.live.script import Script
from ingot_ref.errors import FormatError, listing

__all__ = [
    "CHECKS",
    "ObservedRun",
    "files",
    "findings",
    "mcp",
    "models",
    "order",
    "refuse_unknown_checks",
]


def findings(observed: ObservedRun) -> list[Finding]:
    """Run the standard checks and those of the script. Return the first finding of each cause."""
    found = [offence.finding(observed, offence.clause) for offence in always.offences(observed)]
    for wanted in observed.script.checks:
        offences = CHECKS[wanted.name](observed, **wanted.arguments)
        found += [offence.finding(observed, wanted.clause) for offence in offences]
    first: dict[str, Finding] = {}
    for finding in found:
        first.setdefault(finding.cause, finding)
    return list(first.values())


def refuse_unknown_checks(script: Script) -> None:
    for wanted in script.checks:
        if wanted.name not in CHECKS:
            raise FormatError(f"there is no check `{wanted.name}`; there are {listing(CHECKS)}")
        try:
            inspect.signature(CHECKS[wanted.name]).bind(None, **wanted.arguments)
        except TypeError as error:
            raise FormatError(f"the check `{wanted.name}`: {error}") from None
