"""The two questions that every run answers: are the specs kept, and are the bytes Ingot's?"""

from collections.abc import Sequence
from typing import Literal

from ingot_conform.judge.breaches import shows_a_breach
from ingot_conform.judge.results import CaseResult
from ingot_ref.io.jsonio import Structure
from ingot_ref.io.text import counted

SPECS_KEPT, SAME_BYTES = "specs kept", "bytes are Ingot's"


class RunAnswer(Structure, frozen=True):
    """What the cases that ran show about one question."""

    answer: Literal["yes", "no", "not shown"]
    detail: str
    """How many cases the answer rests on, in words."""

    def __str__(self) -> str:
        return f"{self.answer} ({self.detail})"


def specs_kept(cases: Sequence[CaseResult]) -> RunAnswer:
    judged = [c for c in cases if c.verdict != "unsupported" and c.basis != "de-facto"]
    failing = [c for c in judged if c.against_specs]
    if breaking := [c for c in failing if shows_a_breach(c)]:
        detail = f"broken in {_some(breaking, judged)}"
        if others := len(failing) - len(breaking):
            detail += f"; {others:,} more failed, but may not break a spec"
        return RunAnswer("no", detail)
    if failing:
        why = "a digest or a file's form, which no spec settles"
        return RunAnswer("not shown", f"{_some(failing, judged)} failed on {why}")
    if unknown := [c for c in judged if c.against_specs is None and not c.passed]:
        return RunAnswer("not shown", f"not compared in {_some(unknown, judged)}")
    if not judged:
        return RunAnswer("not shown", "no spec case ran")
    return RunAnswer("yes", _all(judged, [c for c in cases if c.basis != "de-facto"]))


def same_bytes(cases: Sequence[CaseResult], compare: str) -> RunAnswer:
    judged = [case for case in cases if case.verdict != "unsupported"]
    if differing := [case for case in judged if case.same_bytes is False or not case.passed]:
        return RunAnswer("no", f"different in {_some(differing, judged)}")
    if not judged:
        return RunAnswer("not shown", "no case ran")
    if compare == "spec" and any(case.basis for case in judged):
        return RunAnswer("not shown", f"the same {_all(judged, cases)}, but no de-facto case ran")
    if compare != "bytes" and not all(case.same_bytes for case in judged):
        return RunAnswer("not shown", f"only {compare} were compared")
    return RunAnswer("yes", _all(judged, cases))


def _some(some: Sequence[CaseResult], judged: Sequence[CaseResult]) -> str:
    return f"{len(some):,} of {counted(len(judged), 'case')}"


def _all(judged: Sequence[CaseResult], cases: Sequence[CaseResult]) -> str:
    left_out = len(cases) - len(judged)
    return f"in {counted(len(judged), 'case')}" + (f"; {left_out} unsupported" if left_out else "")
