"""Backends whose clients are real SDKs with their default settings. See docs/sdks.md.

The interpreter is the reference's, so a case that one of them fails is unfair to an SDK.
"""
