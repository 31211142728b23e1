"""The interpreter for Agent IR documents. It is sequential, and uses no file, clock or network.

Read it in this order:

    startup.py       what is checked before a run starts, and what a run returns
    inputs.py        the inputs and the memory that it starts with
    flow.py          a run, a region, and the nodes that contain others
    kinds/calls.py   `llm.call`, `tool.call` and fallbacks
    kinds/people.py  `approval` and `consult`
    kinds/stores.py  `state.read`, `state.write` and `artifact.emit`
    kinds/verify.py  `verify`
    values.py        references, lists and templates
    operators.py     arithmetic, comparison and logic
    policy.py        which effects a node may have
    budgets.py       steps, tokens and cost
    stopping.py      stopping at a checkpoint, and resuming
    sizes.py         bounds on the values that a run builds
    frame.py         the state that all of these modules work on
    protocols.py     the interfaces to models, tools, people and event sinks

You can skip hooks.py, which only lets a host make runs faster.
"""

from ingot_ref.interpreter.frame import RunOptions
from ingot_ref.interpreter.startup import RunReport, run

__all__ = ["RunOptions", "RunReport", "run"]
