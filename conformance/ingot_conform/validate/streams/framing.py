"""Checks a run record's first and last lines against each other and against its events."""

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
        self._has_events = self._is_closed = False

    @property
    def is_open(self) -> bool:
        return self._opening is not None and not self._is_closed

    def take(self, number: int, line: Json) -> None:
        if self._order.has_fault:
            return
        try:
            if self._is_closed:
                raise Illegal("nothing may follow the `finished` line")
            if line.get("record") == "started":
                if self._opening is not None:
                    raise Illegal("only the first line may be `started`", "record")
                self._opening = line
            elif self._opening is None:
                raise Illegal(_NO_OPENING)
            elif "event" in line:
                self._take_event(number, line)
            else:
                self._is_closed = True
                self._check_last(line)
        except Illegal as fault:
            self._findings.add(number, fault.path, str(fault))
            self._order.has_fault = True

    def finish(self) -> None:
        if self._opening is None and not self._findings.errors:
            self._findings.add(1, (), _NO_OPENING)
        self._findings.unfinished = not self._is_closed

    def _take_event(self, number: int, event: Json) -> None:
        agent = self._opening["agent"]
        if not self._has_events and event.get("agent", agent) != agent:
            found = brief(event["agent"])
            raise Illegal(f"expected {brief(agent)}, as in the first line, found {found}", "agent")
        self._has_events = True
        self._order.take(number, event)

    def _check_last(self, line: Json) -> None:
        ok = line["ok"]
        needed = ("steps", "usage") if ok else ("reason",)
        for key in needed:
            if line.get(key) is None:
                raise Illegal(f"`{key}` is missing; it is needed when `ok` is {brief(ok)}", key)
        forbidden = ("reason",) if ok else ("steps", "usage", "cost")
        for key in forbidden:
            if line.get(key) is not None:
                raise Illegal(f"there is no `{key}` when `ok` is {brief(ok)}", key)
        started = self._opening["startedUnix"]
        if line["startedUnix"] != started:
            raise Illegal(f"expected {started}, as in the first line", "startedUnix")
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
