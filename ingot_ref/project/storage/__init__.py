"""The files that a run leaves, written so that nothing paid for or stored is lost."""
