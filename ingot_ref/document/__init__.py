"""An Agent IR document: its fields, nodes and types, and the one check of the whole."""
