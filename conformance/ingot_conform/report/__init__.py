"""The results of a run: scores, baselines, and the views that present them."""
