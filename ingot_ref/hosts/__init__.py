"""Implementations of the interpreter's protocols: models, tools, people and event sinks."""
