"""Compares event streams, artifacts and cassettes, and reports the differences as findings."""
