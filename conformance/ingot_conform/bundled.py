"""Where the data that ships with the harness is. A wheel mirrors the checkout under `data/`."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_IN_WHEEL = os.path.join(_PACKAGE, "data")
_ROOT = _IN_WHEEL if os.path.isdir(_IN_WHEEL) else os.path.dirname(os.path.dirname(_PACKAGE))

SUITE = os.path.join(_ROOT, "conformance")
CLAUSES = os.path.join(SUITE, "clauses.toml")
VECTORS = os.path.join(SUITE, "vectors")
SCHEMAS = os.path.join(_ROOT, "schemas")
