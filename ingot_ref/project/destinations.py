"""Writing a run's files so that none takes the place of a better one."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ingot_ref.errors import FormatError, IngotError

T = TypeVar("T")


def about_to_be_replaced(path: Path | None, noun: str, load: Callable[[Path], T]) -> T | None:
    """What `path` holds now. A mistyped path must not replace a file of another kind."""
    if path is None or not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise FormatError(f"{path}: a {noun} must go to a plain file")
    try:
        return load(path) if os.path.getsize(path) else None
    except IngotError:
        raise FormatError(f"{path}: not a {noun}; delete it, or name another file") from None
