"""Validates an event stream or a run record, one line at a time."""

from typing import IO

import msgspec

from ingot_conform.suite import streams
from ingot_conform.validate.results import Findings, Kind, closest
from ingot_conform.validate.shape import check_shape, conforms
from ingot_conform.validate.stored import Agents
from ingot_conform.validate.streams.framing import Framing
from ingot_conform.validate.streams.order import Order
from ingot_ref.document.ir import Path
from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

_LIVE = {"delta", "settled"}
_REMEMBERED_LINES, _REMEMBERED_BYTES = 4096, 512


class Lines:
    """Validates the lines of one file.

    A *capture* is a saved stderr, which may also hold other text.
    """

    def __init__(
        self, kind: Kind, agents: Agents | None, findings: Findings, is_capture: bool
    ) -> None:
        self.order = Order(agents, findings)
        self.last_number = 1
        self._findings = findings
        self._is_capture = is_capture
        self._framing = Framing(self.order, findings) if kind == "record" else None
        self._cut: tuple[int, Path, str] | None = None
        self._text_lines = 0

    def check(self, file: IO[bytes]) -> None:
        checked: dict[bytes, Json] = {}  # A cache, since long streams repeat lines.
        take = self._framing.take if self._framing else self.order.take
        for number, line in files.numbered_lines(file):
            self.last_number = number
            if self._cut:
                self._refuse(*self._cut)
                self._cut = None
            event = checked.get(line)
            if event is None:
                event = self._read(number, line)
                if len(checked) == _REMEMBERED_LINES:
                    checked.clear()
                if event is None:
                    continue
                if len(line) <= _REMEMBERED_BYTES and not self._findings.errors:
                    checked[line] = event
            take(number, event)
        self._finish()

    def _read(self, number: int, line: bytes) -> Json:
        """Parse `line`, and return it if it is a valid event or a record's first or last line."""
        try:
            value = jsonio.parse_strictly(line)
        except FormatError as error:
            if self._framing and self._framing.is_open and _is_cut_off(line):
                # This is no error if it is the last line, which may still be being written.
                self._cut = number, (), error.within_line
            elif self._is_text(line):
                self._text_lines += 1
            else:
                self._refuse(number, (), error.within_line)
            return None
        keys = value.keys() if type(value) is dict else set()
        if "event" in keys:
            return self._checked(number, "events", value)
        if self._framing and keys & {"record", "startedUnix"}:
            return self._checked(number, "record", value)
        if "record" in keys:
            message = (
                "this line belongs in a run record, but the file has no opening `started` line"
            )
            self._refuse(number, ("record",), message)
        elif self._is_capture and (_LIVE & keys or (keys and conforms("note", value))):
            pass
        elif self._is_text(line) and closest("event", keys) is None:
            self._text_lines += 1
        elif _LIVE & keys:
            self._refuse(number, (), "`delta` and `settled` lines are not events; remove them")
        else:
            return self._checked(number, "events", value)
        return None

    def _checked(self, number: int, format_: str, value: Json) -> Json:
        if conforms(format_, value):
            return value
        if self._findings.is_full:  # Describing an error is slow, and this one would not be shown.
            self._refuse(number, (), "")
            return None
        faults = check_shape(format_, value)
        for path, message in faults:
            self._refuse(number, path, message)
        return None if faults else value

    def _refuse(self, number: int, path: Path, message: str) -> None:
        """Report a faulty line. Later lines are checked for their shape, but not their order."""
        self._findings.add(number, path, message)
        self.order.has_fault = True

    def _is_text(self, line: bytes) -> bool:
        """Return whether `line` is ordinary text that a runtime printed before or after its run."""
        return self._is_capture and not self.order.is_open and not streams.is_event(line)

    def _finish(self) -> None:
        findings = self._findings
        if self._cut:
            findings.note(f"line {self._cut[0]} is cut off")
        if self._framing:
            self._framing.finish()
        elif self.order.is_open:
            findings.unfinished = True
        elif self.order.ending is None and self._text_lines and not findings.errors:
            findings.add(1, (), "no line here is an event: a JSON object with an `event` key")
            return
        elif self.order.ending is None and not findings.errors:
            findings.note("there are no events, as for a run that was refused")
        if self._text_lines:
            findings.note(f"{self._text_lines} line(s) of text around the run were skipped")


def _is_cut_off(line: bytes) -> bool:
    try:
        msgspec.json.decode(line)
    except (ValueError, RecursionError) as error:
        return line.startswith(b"{") and "truncated" in str(error)
    return False
