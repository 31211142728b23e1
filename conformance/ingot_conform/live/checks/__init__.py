"""The checks of a live run. Each is a pure function of the servers' log and the run's output."""

import inspect

from ingot_conform.compare.findings import Finding
from ingot_conform.live.checks import always, files, mcp, models, order
from ingot_conform.live.checks.evidence import CHECKS, Evidence
from ingot_conform.live.script import Script
from ingot_ref.errors import FormatError, listing

__all__ = [
    "CHECKS",
    "Evidence",
    "files",
    "findings",
    "mcp",
    "models",
    "order",
    "refuse_unknown_checks",
]


def findings(evidence: Evidence) -> list[Finding]:
    """Run the standard checks and those of the script. Return the first finding of each cause."""
    found = [offence.finding(evidence, offence.clause) for offence in always.offences(evidence)]
    for wanted in evidence.script.checks:
        offences = CHECKS[wanted.name](evidence, **wanted.arguments)
        found += [offence.finding(evidence, wanted.clause) for offence in offences]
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
