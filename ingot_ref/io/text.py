"""Helpers for putting counts, untrusted text and paths into messages."""


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def printable(text: str) -> str:
    """Return `text` on one line, with every unprintable character written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def escaped_path(path: str) -> str:
    """Return `path` with each byte that is not UTF-8 written as an escape, so it can be encoded."""
    return path.encode(errors="backslashreplace").decode()
