"""A conformance kit for runtimes of the Ingot Agent IR."""
