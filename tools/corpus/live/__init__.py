"""The scripted live cases. The module or folder `NAME` is the area `live-NAME`."""
