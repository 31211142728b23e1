"""The results of a run, and all that is made of them."""
