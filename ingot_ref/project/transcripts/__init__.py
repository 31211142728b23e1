"""Transcripts of runs. `formats/transcript.py` has the syntax, and this folder the contents.

calls.py           the entry for a call, and what its answer depends on
conditions.py      what a replay needs besides its cassette: memory, denied gates, unanswered calls
failures.py        naming a failure without relying on its wording
narrator.py        writing a transcript while a run goes
first_narrator.py  the same for a cassette that has no transcript yet
changes.py         how two transcripts differ
"""
