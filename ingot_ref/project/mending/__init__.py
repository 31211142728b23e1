"""Bringing a cassette up to date with its agent, for `ingot-ref mend`.

There is one rule. A recorded answer is reused only if everything that it could depend on is
unchanged: the request, the model asked for, the definition of its type and, for a tool, the writes
that came before it.

    recordings.py  the rows of a cassette or a journal, and the rule for reusing one
    merges.py      reading a cassette and its transcript, even with conflict markers
    run.py         one run on those rows, which builds the new cassette
    live.py        fetching the answers that they lack
    writes.py      when a tool may be called
    mender.py      one file, from reading it to replacing it
"""
