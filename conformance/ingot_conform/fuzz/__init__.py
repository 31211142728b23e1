"""Differential fuzzing. docs/fuzzing.md is the guide, and `strategies.py` is the public part.

programs/        well-typed programs: `sketch.py` is one as a tree, `generate.py` grows it,
                 `assemble.py` makes it a case, and `fairness.py` says what none may ask
jobs.py          the processes that put programs to the backend
search.py        dividing the time between searching and shrinking
shrinking/       removing and simplifying parts for as long as the failure stays
bugs.py          which failures are the same bug
presentation.py  a bug as a named case, and as text
saving.py        those cases on disk, as they are found
"""
