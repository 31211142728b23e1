"""The commands of `ingot-ref`. `commands.py` declares them."""
