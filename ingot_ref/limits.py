"""Every limit on what a document may ask of the interpreter. Past one, it gets a named error."""

FILE_BYTES = 512 * 2**20
JSON_DEPTH = 127
"""Containers, counted from the root of a file."""

VALUE_DEPTH = JSON_DEPTH - 3
"""Containers in a value that a run builds. A snapshot holds it three levels down."""

VALUE_SIZE = 32 * 2**20
"""The bytes that a value built by a run takes as indented JSON. Its copies in Python, which may
take four bytes for a character, must fit in 1 GiB."""

INPUT_BYTES = 256 * 2**20
"""A file that is given for an input of type `bytes`."""

TYPE_DEPTH = 64
"""Brackets and parentheses in one type expression."""

REGION_DEPTH = 128
"""Regions inside regions, those of calling agents included."""

CALL_DEPTH = 64
"""Agents calling agents."""

DEFAULT_STEPS = 1000
"""The operator's step cap, unless another is given."""

DEFAULT_CONCURRENCY = 4  # [flow.map-default-ceiling]
"""Elements of one fan-out in flight, unless `[model] max-concurrency` says otherwise."""
