"""Differential fuzzing. docs/fuzzing.md is the guide, and `strategies.py` is the public part.

Making a program:

    dice.py         the source of every choice, and each program's mix of features
    data.py         types, and awkward values of each
    sketch.py       a program as a typed tree, which is easy to grow and to cut
    expressions.py  well-typed expressions
    steps.py        well-typed flows
    troubles.py     the one thing that a program may do to fail
    generate.py     whole programs
    lowering.py     from a sketch to IR documents, through the builder
    assemble.py     from a sketch to a case, with its recording and its goldens
    fairness.py     what no program may ask of a runtime

Finding faults with programs:

    jobs.py         the processes that put programs to the backend
    search.py       dividing the time between searching and shrinking
    cuts.py         the ways to take steps and terms out of a sketch
    edits.py        the ways to make one step, expression or value plainer
    shrink.py       applying them for as long as the failure stays
    traits.py       what a program is made of
    faults.py       which failures are the same fault
    presentation.py a fault as a named case, and as text
"""
