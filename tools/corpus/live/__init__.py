"""The scripted live cases. The module `NAME` is the area `live-NAME`; `writing` says how."""
