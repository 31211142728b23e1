"""Narrowing the blame for `live-wire` cases, which are replay cases served by live servers.

Such a case shows only that a live run differs from its replay. Scripted cases that go wrong at the
same kind of node suggest which rule is broken.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.case import WIRE_AREA

AS_REPLAYED = "cassettes.same-as-live"


def narrowed(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """Return `cases`, with a likelier clause for each that only differs from its replay."""
    by_node_kind: dict[str | None, Counter[str]] = {}
    for case in filter(_is_a_scripted_difference, cases):
        by_node_kind.setdefault(case.details[0].place.node_kind, Counter())[case.guilty[0]] += 1

    def narrow(case: CaseResult) -> CaseResult:
        if case.guilty != (AS_REPLAYED,) or case.details[0].place.node_kind not in by_node_kind:
            return case
        counts = by_node_kind[case.details[0].place.node_kind]
        likeliest = max(sorted(counts), key=counts.__getitem__)
        return replace(case, guilty=(likeliest,), suspects=(likeliest, AS_REPLAYED))

    return list(map(narrow, cases))


def _is_a_scripted_difference(case: CaseResult) -> bool:
    is_scripted = case.is_live and case.area != WIRE_AREA
    is_specific = case.guilty not in ((), (AS_REPLAYED,))
    return is_scripted and is_specific and case.details[0].kind != "traffic"
