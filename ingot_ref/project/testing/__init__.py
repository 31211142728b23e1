"""Testing a project on its cassettes, for `ingot-ref test` and for pytest.

results.py         what a test found, as data
finding.py         which cassettes there are
tester.py          the test of one
differences.py     how a replay differs from its transcript
pool.py            the tests of many, on every core
coverage.py        what the runs reached
rows.py            the proof that a row is of a request
stale.py           why a cassette does not answer a request
faults.py          a cassette in which chosen calls fail, and what comes of failing each
growing_replay.py  a replay whose rows are chosen as the run asks
views.py           results as text and JUnit XML, and coverage as text and LCOV
"""
