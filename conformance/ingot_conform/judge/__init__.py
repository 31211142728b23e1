"""From what a backend did to a verdict."""
