"""Calling tools for real: what binds any tool host, and the MCP binding."""
