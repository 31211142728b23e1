"""Shrinks a failing program."""
