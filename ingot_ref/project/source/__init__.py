"""A project's source: where it is, what it compiles to, and the line of each node."""
