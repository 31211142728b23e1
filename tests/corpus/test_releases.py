"""The page on Ingot's releases agrees with the baseline that CI holds the oldest one to."""

import re

from ingot_conform.report.baseline import load_baseline
from ingot_conform.suite.clauses import register
from ingot_conform.suite.versions import RUNTIMES
from releases.__main__ import HEADING, OLDEST, OLDEST_BASELINE, PAGE, README, RELEASES

TEXT = PAGE.read_text(encoding="utf-8")


def test_each_failure_of_the_oldest_release_names_a_clause_and_is_counted():
    known = load_baseline(OLDEST_BASELINE, RELEASES[OLDEST])
    assert {reason.partition(":")[0] for reason in known.failures.values()} <= register().keys()
    row = re.search(rf"^\| Ingot {OLDEST} \| \S+ \| (\d+) \| (\d+) \| (\d+) ", TEXT, re.MULTILINE)
    assert (int(row[2]), int(row[3])) == (len(known.failures), len(known.unsupported))


def test_the_page_has_each_version_with_its_companions():
    for spec, companions in RUNTIMES.items():
        assert f"| {' | '.join([spec, *companions])} |" in TEXT


def test_the_readme_has_the_same_results():
    table = re.search(re.escape(HEADING) + r"\n(\|.*\n)+", TEXT)[0]
    assert table in README.read_text(encoding="utf-8")
