"""The error that the runner raises when it cannot test a backend."""

from ingot_ref.errors import IngotError


class CannotJudge(IngotError):
    """Something other than the backend is at fault, so there is no verdict."""
