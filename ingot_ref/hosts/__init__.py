"""What a run reaches through the interpreter's protocols: models, tools, people and sinks."""
