"""The meaning of an Agent IR document. It is sequential, and touches no file, clock or network.

Read it in this order:

    startup.py    what is checked before a run starts, and what a run hands back
    flow.py       a run, a region, and the nodes that contain others
    calls.py      `llm.call`, `tool.call` and fallbacks
    people.py     `approval` and `consult`
    stores.py     inputs, memory, `state.read`, `state.write`, `artifact.emit` and `verify`
    values.py     references, lists and templates
    operators.py  arithmetic, comparison and logic
    policy.py     which effects a node may have
    budgets.py    steps, tokens and cost
    stopping.py   stopping at a checkpoint, and resuming
    sizes.py      bounds on the values that a run builds
    frame.py      the state that all of these work on
"""

from ingot_ref.interpreter.frame import RunOptions
from ingot_ref.interpreter.startup import RunReport, run

__all__ = ["RunOptions", "RunReport", "run"]
