"""Testing a project on its cassettes, for `ingot-ref test` and for pytest.

results.py         what a test found, as data
tester.py          which cassettes there are, and the test of one
pool.py            the tests of many, on every core
coverage.py        what the runs reached
rows.py            the proof that a row is of a request
stale.py           why a cassette does not answer a request
call_stack.py      where a run is
faults.py          a cassette in which chosen calls fail, and what comes of failing each
growing_replay.py  a replay whose rows are chosen as the run asks
views.py           results as text and JUnit XML, and coverage as text and LCOV
"""
