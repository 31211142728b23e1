"""The interpreter's limits. Exceeding one gives a named error instead of a crash."""

FILE_BYTES = 512 * 2**20
JSON_DEPTH = 127
"""The deepest nesting of lists and objects, counted from the root of a file."""

VALUE_DEPTH = JSON_DEPTH - 3
"""The deepest nesting in a value that a run builds. A snapshot stores it three levels down."""

VALUE_SIZE = 32 * 2**20
"""The largest value that a run may build, in bytes of indented JSON.

Python's copies of the value, which may take four bytes for a character, must fit in 1 GiB.
"""

INPUT_BYTES = 256 * 2**20
"""The largest file that can be given for an input of type `bytes`."""

TYPE_DEPTH = 64
"""The most brackets and parentheses in one type expression."""

REGION_DEPTH = 128
"""The deepest nesting of regions, including the regions of calling agents."""

CALL_DEPTH = 64
"""The longest chain of agents calling agents."""

DEFAULT_STEPS = 1000
"""The operator's step cap, unless another is given."""

DEFAULT_CONCURRENCY = 4  # [flow.map-default-ceiling]
"""How many elements of a fan-out run at once, unless `[model] max-concurrency` is set."""
