"""How two streams or two sets of artifacts differ, as findings."""
