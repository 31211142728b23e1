"""Judging a runtime against scripted servers. docs/live.md is the guide.

`script.py` describes what the servers do. `servers/` follows a script and writes a log (`log.py`),
and `checks/` judges that log.
"""
