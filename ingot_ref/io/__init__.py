"""Low-level helpers for JSON, files, text and processes."""
