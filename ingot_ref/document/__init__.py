"""The Agent IR document: its fields, nodes and types, and the checks on a whole document."""
