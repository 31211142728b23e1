"""The ladder: whether a backend keeps its version of the Runtime spec, and the two before it."""

from collections.abc import Mapping, Sequence

from ingot_conform.judge.results import CaseResult
from ingot_conform.report.answers import specs_kept
from ingot_conform.report.standings import standings
from ingot_conform.suite.clauses import register
from ingot_conform.suite.versions import OLDEST, RUNTIMES, in_force, order, range_of_clauses
from ingot_ref.io.text import counted

_RUNGS = 3


def rungs(cases: Sequence[CaseResult], spec: str) -> dict[str, str]:
    """Return, for each of the last versions up to `spec`, what the cases of that version show."""
    versions = [version for version in RUNTIMES if order(version) <= order(spec)]
    ranges = [(case, range_of_clauses(case.clauses, case.since or OLDEST)) for case in cases]
    return {
        version: _rung([case for case, own in ranges if own.includes(version)], version)
        for version in versions[-_RUNGS:]
    }


def _rung(cases: Sequence[CaseResult], version: str) -> str:
    kept = specs_kept(cases)
    if kept.answer != "no":
        return "kept" if kept.answer == "yes" else kept.answer
    found = standings(cases)
    blamed = [id_ for id_, standing in found.items() if standing in ("broken", "suspected")]
    rules = [id_ for id_ in blamed if id_ in register() and register()[id_].basis == "spec"]
    own = [found[id_] for id_ in rules if in_force(id_, version)]
    if "broken" in own:
        return f"{counted(own.count('broken'), 'rule')} broken"
    return "not shown" if rules and not own else kept.detail  # Only a later rule may be broken.


def in_words(ladder: Mapping[str, str]) -> str:
    """Return a line such as "Runtime 0.5: kept. 0.6: kept. 0.7: 2 rules broken."."""
    return " ".join(["Runtime", *(f"{version}: {rung}." for version, rung in ladder.items())])
