"""The first and last lines of a run record, against each other and the events between them."""

from ingot_conform.validate.results import Findings
from ingot_conform.validate.shape import brief
from ingot_conform.validate.streams.order import Order
from ingot_conform.validate.streams.totals import usage_of
from ingot_conform.validate.streams.walk import Illegal
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_NO_OPENING = 'a record must open with a line whose `record` is "started"'


class Framing:
    """Passes a record's events on to `order`, and checks the lines around them."""

    def __init__(self, order: Order, findings: Findings) -> None:
        self._order, self._findings = order, findings
        self._opening: Json = None
        """The `started` line, or `{}` if it was faulty or missing."""
        self._has_events = self._is_closed = self._has_extra_line = False

    @property
    def is_open(self) -> bool:
        return self._opening is not None and not self._is_closed

    def take_event(self, number: int, event: Json) -> None:
        if self._is_closed:
            self._refuse_extra_line(number)
            return
        self._order.take(number, event)
        if not self._has_events:
            self._has_events = True
            self._check_first(number, event)

    def take_line(self, number: int, line: Json) -> None:
        if self._is_closed:
            self._refuse_extra_line(number)
        elif line["record"] == "finished":
            self._is_closed = True
            try:
                self._check_last(line)
            except Illegal as fault:
                self._findings.add(number, fault.path, str(fault))
        elif self._opening is None:
            self._opening = line
        elif self._opening:
            self._findings.add(number, ("record",), "only the first line may be `started`")

    def skip_line(self) -> None:
        """Pass over a faulty line of the record's own."""
        self._is_closed |= self._opening is not None
        self._opening = self._opening or {}

    def finish(self) -> None:
        if self._opening is None and not self._findings.errors:
            self._findings.add(1, (), _NO_OPENING)
        self._findings.unfinished = not self._is_closed

    def _check_first(self, number: int, event: Json) -> None:
        if self._opening is None:
            self._opening = {}
            if not self._findings.errors:
                self._findings.add(number, (), _NO_OPENING)
        agent = self._opening.get("agent")
        if agent not in (None, event.get("agent", agent)) and not self._order.is_doubtful:
            message = (
                f"expected {brief(agent)}, as in the first line, found {brief(event['agent'])}"
            )
            self._findings.add(number, ("agent",), message)

    def _refuse_extra_line(self, number: int) -> None:
        if not self._has_extra_line:
            self._findings.add(number, (), "nothing may follow the `finished` line")
        self._has_extra_line = True

    def _check_last(self, line: Json) -> None:
        if self._opening is None:
            raise Illegal(_NO_OPENING)
        ok = line["ok"]
        needed = ("steps", "usage") if ok else ("reason",)
        for key in needed:
            if line.get(key) is None:
                raise Illegal(f"`{key}` is missing; it is needed when `ok` is {brief(ok)}", key)
        for key in ("reason",) if ok else ("steps", "usage", "cost"):
            if line.get(key) is not None:
                raise Illegal(f"there is no `{key}` when `ok` is {brief(ok)}", key)
        started = self._opening.get("startedUnix", line["startedUnix"])
        if line["startedUnix"] != started:
            raise Illegal(f"expected {started}, as in the first line", "startedUnix")
        if not self._order.is_doubtful:
            self._check_outcome(line, self._order.ending)

    def _check_outcome(self, line: Json, ending: Json) -> None:
        if ending is None:
            raise Illegal("the record is closed, but no event has ended the run")
        name = ending["event"]
        # Ingot writes `runFinished` before it finds that an output is missing.
        lacks_output = name == "runFinished" and "output" in (line.get("reason") or "")
        if line["ok"] == (name == "runFailed") and not lacks_output:
            raise Illegal(f"expected {brief(not line['ok'])}, after `{name}`", "ok")
        if name == "runStopped":
            self._order.check_stop(line)
        elif line["ok"] and line["steps"] != ending["steps"]:
            raise Illegal(f"expected {ending['steps']}, as in `runFinished`", "steps")
        elif line["ok"] and usage_of(line) != usage_of(ending):
            usage = jsonio.compact(ending["usage"]).decode()
            raise Illegal(f"expected {usage}, as in `runFinished`", "usage")
