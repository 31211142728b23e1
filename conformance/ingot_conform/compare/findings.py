"""One thing that a backend got wrong, in a form that is safe to show anywhere."""

import re
from typing import AnyStr

from ingot_ref.io.jsonio import Structure
from ingot_ref.io.text import printable

_WIDTH = 160
_PARTICULARS = re.compile(r"""`[^`]*`|"[^"]*"|\B'[^']*'|\S*[/\\]\S+|\b[0-9a-f]{8,}\b|\d+(\.\d+)*""")


class Finding(Structure, frozen=True):
    """A difference from what the case expects."""

    cause: str
    """The same in every case that has this fault, so that they can be shown as one."""
    message: str
    diff: tuple[str, ...] = ()
    """Lines that start with `- ` for expected, `+ ` for actual, or two spaces for both."""


def shown(data: bytes | str, around: int = 0, width: int = _WIDTH) -> str:
    """Untrusted text, escaped, and cut to the part near the offset `around`."""
    start = around - width // 3 if around > width * 2 // 3 else 0
    part = data[start : start + width]
    text = part.decode(errors="backslashreplace") if isinstance(part, bytes) else part
    return "…" * (start > 0) + printable(text) + "…" * (start + width < len(data))


def side_by_side(expected: bytes, actual: bytes) -> tuple[str, str]:
    offset = first_difference(expected, actual)
    return f"- {shown(expected, offset)}", f"+ {shown(actual, offset)}"


def first_difference(left: AnyStr, right: AnyStr) -> int:
    start, block = 0, 4096
    while start < len(left) and left[start : start + block] == right[start : start + block]:
        start += block
    end = min(len(left), len(right))
    return next((at for at in range(start, end) if left[at] != right[at]), end)


def in_general(text: str) -> str:
    """`text` without the names, numbers and paths that tie it to one case."""
    return shown(_PARTICULARS.sub("…", text[:400].partition("\n")[0]), width=100)
