"""Validating an event stream or a run record, a line at a time."""

import re
from typing import IO

import msgspec

from ingot_conform.suite import streams
from ingot_conform.validate.formats import conforms, strict_format, variants
from ingot_conform.validate.results import Findings, Kind, closest
from ingot_conform.validate.shape import check_shape
from ingot_conform.validate.stored import Agents
from ingot_conform.validate.streams.framing import Framing
from ingot_conform.validate.streams.order import Order
from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

_LIVE = {"delta", "settled"}
_TAG = re.compile(rb'"(event|record)"\s*:\s*"(\w+)')
_REMEMBERED_LINES, _REMEMBERED_BYTES = 4096, 512


class Lines:
    """One file's lines. A *capture* is a saved stderr, which may hold more than events."""

    def __init__(
        self, kind: Kind, agents: Agents | None, findings: Findings, is_capture: bool
    ) -> None:
        self.order = Order(agents, findings)
        self.last_number = 1
        self._findings = findings
        self._is_capture = is_capture
        self._framing = Framing(self.order, findings) if kind == "record" else None
        self._twins = variants(strict_format("events"))
        self._cut: tuple[int, bytes, FormatError] | None = None
        self._text_lines = 0

    def check(self, file: IO[bytes]) -> None:
        sound: dict[bytes, Json] = {}  # A long stream repeats a few lines.
        take = self._framing.take_event if self._framing else self.order.take
        for number, line in files.numbered_lines(file):
            self.last_number = number
            if self._cut:
                self._unreadable(*self._cut)
                self._cut = None
            event = sound.get(line)
            if event is None:
                event = self._read(number, line)
                if len(sound) == _REMEMBERED_LINES:
                    sound.clear()
                if event is None:
                    continue
                if len(line) <= _REMEMBERED_BYTES and not self._findings.errors:
                    sound[line] = event
            take(number, event)
        self._finish()

    def _read(self, number: int, line: bytes) -> Json:
        """The event on a line, if it is sound or has only misspelt and surplus keys."""
        try:
            value = jsonio.parse_strictly(line)
        except FormatError as error:
            if self._framing and self._framing.is_open and _is_cut_off(line):
                self._cut = number, line, error  # If no line follows, it is still being written.
            elif self._is_text(line):
                self._text_lines += 1
            else:
                self._unreadable(number, line, error)
            return None
        name = value.get("event") if type(value) is dict else None
        if type(name) is str and name in self._twins and conforms(value, self._twins[name]):
            return value
        return self._other(number, line, value)

    def _other(self, number: int, line: bytes, value: Json) -> Json:
        keys = value.keys() if type(value) is dict else set()
        if "event" not in keys:
            if "record" in keys or (self._framing and "startedUnix" in keys):
                return self._record_line(number, value)
            if self._is_capture and (_LIVE & keys or _is_note(value)):
                return None
            if self._is_text(line) and closest("event", keys) is None:
                self._text_lines += 1
                return None
            if _LIVE & keys:
                return self._findings.add(
                    number, (), "a live line is not an event, and is not kept"
                )
        if self._findings.is_full:  # Explaining is slow, and nobody would see it.
            self._findings.omitted += 1
        elif self._is_usable(number, "events", value):
            return value
        return self._skip(line)

    def _record_line(self, number: int, value: Json) -> None:
        if self._framing is None:
            message = "a record's own line, in a stream that does not open with a `started` line"
            self._findings.add(number, ("record",), message)
        elif self._is_usable(number, "record", value):
            self._framing.take_line(number, value)
        else:
            self._framing.skip_line()

    def _is_usable(self, number: int, format_: str, value: Json) -> bool:
        problems, is_usable = check_shape(format_, value)
        for path, message in problems:
            self._findings.add(number, path, message)
        return is_usable

    def _is_text(self, line: bytes) -> bool:
        """Whether `line` is something that a runtime prints before or after its run."""
        return self._is_capture and not self.order.is_open and not streams.is_event(line)

    def _unreadable(self, number: int, line: bytes, error: FormatError) -> None:
        self._findings.add(number, (), error.within_line)
        self._skip(line)

    def _skip(self, line: bytes) -> None:
        tag = _TAG.search(line)
        if self._framing and ((tag and tag[1] == b"record") or b'Unix"' in line):
            self._framing.skip_line()
        else:
            name = tag[2].decode() if tag else ""
            is_settled = name in self._twins or self._findings.is_full
            self.order.skip(name if is_settled else closest(name, self._twins))

    def _finish(self) -> None:
        findings = self._findings
        if self._cut:
            findings.note(f"line {self._cut[0]} is cut off")
        if self._framing:
            self._framing.finish()
        elif self.order.is_open:
            findings.unfinished = True
        elif self.order.ending is None and self._text_lines:
            findings.add(1, (), "no line here is an event: a JSON object with an `event` key")
            return
        elif self.order.ending is None and not findings.errors:
            findings.note("there are no events, as for a run that was refused")
        if self._text_lines:
            findings.note(f"{self._text_lines} line(s) of text around the run were skipped")


def _is_note(value: Json) -> bool:
    return bool(value) and conforms(value, strict_format("note"))


def _is_cut_off(line: bytes) -> bool:
    try:
        msgspec.json.decode(line)
    except (ValueError, RecursionError) as error:
        return line.startswith(b"{") and "truncated" in str(error)
    return False
