"""Conformance cases in memory and on disk, and the clauses that they test."""
