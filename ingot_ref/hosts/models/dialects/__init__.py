"""One module for each protocol: how a call is written, and how a reply is read."""
