"""The source of the corpus. docs/corpus.md says how to add a case."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
