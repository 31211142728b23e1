"""Users' baselines and reports name cases and clauses, so a released id never goes away.

At each release, add the new ids to the lists in released/.
"""

from pathlib import Path

from ingot_conform.suite.clauses import register
from ingot_conform.suite.selection import find_cases


def released(kind):
    path = Path(__file__).with_name("released") / f"{kind}.txt"
    return set(path.read_text(encoding="utf-8").split())


def test_every_released_case_is_still_there():
    assert released("cases") - {entry.name for entry in find_cases(live=True)} == set()


def test_every_released_clause_is_still_there():
    assert released("clauses") - register().keys() == set()
