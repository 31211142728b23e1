"""Judging a runtime against scripted servers. docs/live.md is the guide.

`script` says what the servers do, `servers/` follow it and keep a `log`, and `checks/` judge that.
"""
