"""A correct runtime that differs from Ingot wherever the specs let it. It proves the corpus fair.

side.py       one way of differing, and how it is put into the reference
wire.py       the other side of each de-facto clause about bytes and files
meaning.py    the other side of each de-facto clause about what a run does
choices.py    the other side of each choice that the specs leave
live.py       the other side of each choice in how a model is called
unchecked.py  not correct: the reference less one check, to show that no case fails by luck
runtime.py    one request, answered with some sides taken
backend.py    that as a backend: `python tools/contrary [SIDE]...`
in_process.py that on whole cases, with no process
"""
