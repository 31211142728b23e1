"""Bringing a cassette up to date with its agent, for `ingot-ref mend`.

old_rows.py  the rows that a run can still take, found by their requests
run.py       one run on those rows, which writes the new cassette
search.py    the run, with no call, that lacks the fewest answers
live.py      fetching those answers
mender.py    one file, from reading it to replacing it
"""
