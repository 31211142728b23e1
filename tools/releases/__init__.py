"""Ingot's published releases, judged side by side. `python -m releases` runs it."""
