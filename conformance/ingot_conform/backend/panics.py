"""Telling a panic or an uncaught exception from a refusal, though both only exit with a failure.

Each language prints a report of its own form. Only the message in it can name what was refused:
the rest quotes the backend's source, where any word may stand.
"""

import re
from collections.abc import Iterable

import msgspec

_REPORTS = {
    # What it is called; a line that only such a report has; each of its messages.
    "a Go panic": (
        r"^goroutine \d+ .*\[.+\]:$",
        r"^\t?(?:panic|fatal error): (.*(?:\n\t(?!panic: ).*)*)",
    ),
    "a Rust panic": (
        r"^thread '.*' (?:\(\d+\) )?panicked at ",
        r"^thread '.*' (?:\(\d+\) )?panicked at (?:'|.*:\n)"
        r"(?:called `Result::unwrap\(\)` on an `Err` value: )?"
        r"(.*(?:\n(?!note: |stack backtrace:|thread ').+)*)",
    ),
    "an uncaught Python exception": (
        r"^(?:  \+ Exception Group )?Traceback \(most recent call last\):$",
        r"^([ |]*\| |)  \S.*\n(?:\1   .*\n)*+\1(\w.*(?:\n\1\w.*)*)",
    ),
    "an uncaught Node exception": (
        r"^Node\.js v\d+\.\d+\.\d+\S*$",
        r"(?:^ *\^+\n\n?|^ *\[cause\]: )(.+(?:\n(?! +at |\(Use `node ).+)*)",
    ),
    "an uncaught Java exception": (
        r'^Exception in thread ".*" [\w.$]+',
        r'^(?:Exception in thread "[^"\n]*" |Caused by: )(.*(?:\n(?!\t|Caused by: ).+)*)',
    ),
}
_RAISED_BY_THE_LANGUAGE = (
    r"runtime error: |interface conversion: |assignment to entry in nil map"
    r"|called `Option::unwrap|index out of bounds"
    r"|(?:Attribute|Index|Name|UnboundLocal|Recursion|Reference)Error\b|TypeError: '\w+' object "
    r"|TypeError: (?:(?:unsupported|bad) operand type|'.+' not supported between|can only concat)"
    r"|TypeError: (?:Cannot (?:read|set|destructure) |.* is not (?:a function|iterable))"
    r"|java\.lang\.(?:NullPointer|ClassCast|\w*IndexOutOfBounds)Exception"
)
"""Such a message is about the backend's own variables and types, whatever they are called."""

_COLOUR = r"\x1b\[[0-9;]*m|\r"


class Panic(msgspec.Struct, frozen=True):
    what: str
    messages: list[str]
    """Those of its causes too."""

    def mentions(self, stems: Iterable[str], words: Iterable[str]) -> bool:
        """Whether it holds one of `stems` anywhere, or one of `words` whole, in any letter case."""
        own = "\n".join(
            text for text in self.messages if not re.match(_RAISED_BY_THE_LANGUAGE, text)
        )
        wanted = [*map(re.escape, stems)]
        wanted += (rf"(?<!\w){re.escape(word.removesuffix('s'))}s?(?!\w)" for word in words)
        return any(re.search(pattern, own, re.IGNORECASE) for pattern in wanted)


def find(final_text: bytes) -> Panic | None:
    """The panic in what a backend wrote after its last event, if there is one."""
    text = re.sub(_COLOUR, "", final_text.decode(errors="replace"))
    text = "\n".join(line[:1000] for line in text.split("\n"))  # It bounds the cost of a match.
    for what, (sign, message) in _REPORTS.items():
        if re.search(sign, text, re.MULTILINE):
            found = re.finditer(message, text, re.MULTILINE)
            return Panic(what, [match.groups()[-1] for match in found])
    return None
