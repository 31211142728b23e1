"""Helpers for writing cases in Python.

`values` and `flows` build the IR document, and `scripts` adds the inputs and the cassette:

    note = agent(ask(text("About ", given("topic")), into="a"), emit("note", ref("a"), "text"),
                 inputs={"topic": "string"})
    run = make_run(note, inputs=..., answers=["Hi"])

Everything is plain JSON, so a case can change or break any part of it.
"""

from ingot_conform.suite.builder.flows import (
    agent,
    ask,
    branch,
    call,
    checkpoint,
    consult,
    delegate,
    emit,
    gate,
    loop,
    parallel,
    policy,
    read,
    record,
    tool,
    verify,
    write,
)
from ingot_conform.suite.builder.scripts import Answer, ToolFailure, make_run, resumed
from ingot_conform.suite.builder.values import (
    Form,
    binary,
    given,
    items,
    length,
    literal,
    ref,
    slot,
    text,
    unary,
)
from ingot_ref.io.jsonio import Verbatim

__all__ = [
    "Answer",
    "Form",
    "ToolFailure",
    "Verbatim",
    "agent",
    "ask",
    "binary",
    "branch",
    "call",
    "checkpoint",
    "consult",
    "delegate",
    "emit",
    "gate",
    "given",
    "items",
    "length",
    "literal",
    "loop",
    "make_run",
    "parallel",
    "policy",
    "read",
    "record",
    "ref",
    "resumed",
    "slot",
    "text",
    "tool",
    "unary",
    "verify",
    "write",
]
