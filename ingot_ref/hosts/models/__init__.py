"""Live models, over HTTP."""
