"""Showing other people's text on a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with everything that a terminal would obey or hide spelt as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
