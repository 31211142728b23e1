"""Differential fuzzing. docs/fuzzing.md is the guide, and `strategies.py` is the public API.

programs/        generates well-typed programs: `sketch.py` defines their tree, `generate.py` grows
                 one, `assemble.py` turns it into a case, and `fairness.py` rejects unfair ones
jobs.py          the processes that run programs on the backend
search.py        divides the time between searching and shrinking
shrinking/       removes and simplifies parts of a program for as long as it still fails
bugs.py          groups failures that are the same bug
presentation.py  turns a bug into a named case and a report
saving.py        saves those cases as they are found
"""
