"""Recognising a stack trace, or a launcher's report of a signal, in what a backend last wrote.

A panic and a deliberate refusal both end with a non-zero exit code, so only their text tells them
apart. The patterns are in `panics.toml`.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from ingot_ref.io import files

_COLOUR = r"\x1b\[[0-9;]*m|\r"
_LONGEST_LINE = 1000
"""Longer lines are cut, so that matching a pattern stays quick."""
_LAUNCHER_LINES = 10


class _Language(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sign: str
    frames: list[str]
    faults: list[str]


class _Patterns(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signals: list[str]
    languages: dict[str, _Language]


class Panic(msgspec.Struct, frozen=True):
    """A stack trace, in any language."""

    what: str
    """Which language's trace it is, such as `a Python traceback`."""
    message: str
    """The first line of the trace's own message."""
    words: str
    """The backend's text, without stack frames and without the language's built-in messages."""

    def mentions(self, stems: Iterable[str], words: Iterable[str]) -> bool:
        """Return whether it holds one of `stems`, or one of `words` whole, in any letter case."""
        wanted = [*map(re.escape, stems)]
        wanted += (rf"(?<!\w){re.escape(word.removesuffix('s'))}s?(?!\w)" for word in words)
        return any(re.search(pattern, self.words, re.IGNORECASE) for pattern in wanted)


def find(final_text: bytes) -> Panic | None:
    """Return the stack trace in what a backend wrote after its last event, if there is one."""
    text = _plain(final_text)
    for what, language in _patterns().languages.items():
        if re.search(language.sign, text, re.MULTILINE):
            before, *rest = _any_of(language.frames).sub("\0", text).split("\0")
            message = "".join(rest).strip().partition("\n")[0]
            lines = "".join([before, *rest]).split("\n")
            faults = _any_of(language.faults)
            return Panic(what, message, "\n".join(one for one in lines if not faults.search(one)))
    return None


def reported_signal(final_text: bytes) -> str | None:
    """Return the line in which a launcher such as `go run` says that a signal ended its program."""
    signals = _any_of(_patterns().signals)
    last_lines = _plain(final_text).strip().split("\n")[-_LAUNCHER_LINES:]
    return next((line for line in last_lines if signals.search(line)), None)


def _plain(final_text: bytes) -> str:
    text = re.sub(_COLOUR, "", final_text.decode(errors="replace"))
    return "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


@cache
def _patterns() -> _Patterns:
    return files.read_toml(Path(__file__).with_suffix(".toml"), _Patterns)
