"""What a clause's standing means, and why the clause has it."""

from ingot_conform.report.model import Report
from ingot_conform.report.scores import Standing
from ingot_conform.suite.clauses import register

MEANINGS: dict[Standing, str] = {
    "held": "All of its own cases that ran are met.",
    "broken": "A check saw it broken, or one of its own cases fails for no other reason.",
    "suspected": "One of its own cases fails, but another clause would explain that as well.",
    "blocked": "One of its own cases fails, but another mistake explains that.",
    "advice": "No spec demands it, and the backend does otherwise. This fails no run.",
    "untested": "None of its cases was judged, so nothing is known of it.",
    "untestable": "No test from the outside can show whether a runtime keeps it.",
}
ABSENT = "not in this version"


def standing_of(clause: str, report: Report) -> str:
    return report.clauses.get(clause, ABSENT if clause in register() else "untested")


def reason_for(clause: str, report: Report) -> str:
    """Return what blocks `clause` or why it is untested, as a phrase, or else nothing."""
    if blockers := report.blocked_by.get(clause):
        # A blocker is a clause's id, or else a whole sentence about a failure.
        names = [name if name in register() else f'"{name}"' for name in blockers]
        return f"blocked by {'; '.join(names)}"
    if why := report.why_untested.get(clause):
        return f"untested because {why}"
    return ""
