"""The nodes that contain no other nodes. `flow.py` maps each kind of node to its function."""
