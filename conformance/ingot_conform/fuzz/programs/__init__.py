"""Generates well-typed programs, with their cassettes and expected results."""
