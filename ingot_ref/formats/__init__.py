"""The files and messages that a run reads and leaves, each as a class."""
