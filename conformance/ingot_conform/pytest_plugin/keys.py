"""The API keys that no message or snapshot may hold: those of every manifest met so far."""

import os
from pathlib import Path

from ingot_ref.hosts.manifest import load_keys
from ingot_ref.hosts.redaction import Redactor

_of_manifests: dict[Path, Redactor] = {}


def learn(manifest: Path | None) -> None:
    """Remember which variables this manifest says hold keys."""
    if manifest is not None and manifest not in _of_manifests:
        _of_manifests[manifest] = load_keys(manifest)


def redactor() -> Redactor:
    """Return a redactor for all those keys.

    It is built each time, since a test may set a variable.
    """
    known = _of_manifests.values()
    return Redactor(name for name in os.environ if any(keys.is_key(name) for keys in known))
