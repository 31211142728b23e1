"""Making well-typed programs, with their cassettes and goldens."""
