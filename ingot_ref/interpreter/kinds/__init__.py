"""The nodes that hold no other node. `flow.py` has the table of all 13 kinds."""
