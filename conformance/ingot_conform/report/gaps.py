"""What a run did not test, which its verdict therefore does not cover."""

from collections import Counter

from ingot_conform.report.model import Report
from ingot_conform.suite.clauses import register
from ingot_conform.suite.versions import NEWEST
from ingot_ref.io.text import counted


def not_tested(report: Report, live_flag: str = "--live") -> list[str]:
    """Return each gap as a phrase, starting with those that the next run can close."""
    gaps = []
    if report.shard:
        gaps.append(
            "the cases of the other shards, since this is shard {}/{}".format(*report.shard)
        )
    if report.not_run:
        gaps.append(f"{counted(report.not_run, 'case')} that --fail-fast left out")
    if unsupported := [case for case in report.cases if case.verdict == "unsupported"]:
        needs = Counter(need for case in unsupported for need in case.lacks)
        each = ", ".join(f"{need} ({count})" for need, count in needs.most_common())
        cases = counted(len(unsupported), "case")
        gaps.append(f"{cases} for which the backend lacks {each or 'a feature'}")
    if report.spec != NEWEST:
        gaps.append(f"whatever came after Runtime {report.spec}")
    if any(case.clauses for case in report.cases):
        gaps += _rules(report, live_flag)
    return gaps


def _rules(report: Report, live_flag: str) -> list[str]:
    was_live = any(case.is_live for case in report.cases)
    standings = {id_: report.clauses.get(id_) for id_ in register()}
    untested = [id_ for id_, standing in standings.items() if standing == "untested"]
    live = 0 if was_live else sum(register()[id_].live for id_ in untested)
    counts = {
        "for which no case ran": len(untested) - live,
        f"that only {live_flag} can test": live,
        "that cannot be tested from outside a runtime": [*standings.values()].count("untestable"),
    }
    return [f"{counted(count, 'rule')} {why}" for why, count in counts.items() if count]
