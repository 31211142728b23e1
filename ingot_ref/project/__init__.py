"""An Ingot project on disk: its manifest, its build folder and its past runs."""
