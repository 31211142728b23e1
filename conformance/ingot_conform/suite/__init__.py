"""A case in memory and on disk, and the clauses that cases pin."""
