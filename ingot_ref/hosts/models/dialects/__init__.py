"""One module for each vendor's API, which builds its requests and parses its replies."""
