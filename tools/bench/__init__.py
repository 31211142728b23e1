"""Timing our commands beside Ingot's, as whole processes. docs/performance.md has the method."""
