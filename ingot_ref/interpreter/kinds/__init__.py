"""The nodes that hold no other node. `flow.py` has the table of the function for each kind."""
