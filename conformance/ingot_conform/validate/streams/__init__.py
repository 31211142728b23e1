"""Validates an event stream or a run record."""
