"""JSON, files and text: all that the other folders know of bytes."""
