"""Showing other people's text on a terminal."""


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def printable(text: str) -> str:
    """`text` on one line, with everything that a terminal would obey or hide spelt as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def escaped_path(path: str) -> str:
    """`path` as text that can be encoded, with each byte that is not UTF-8 spelt as an escape."""
    return path.encode(errors="backslashreplace").decode()
