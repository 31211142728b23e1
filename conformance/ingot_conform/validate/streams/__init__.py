"""Validating an event stream or a run record."""
