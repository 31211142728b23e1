"""Checks a run's final totals against the events that came before them."""

from ingot_conform.validate.streams.walk import Illegal
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage


def usage_of(line: Json) -> Usage:
    return jsonio.convert(line["usage"], Usage)


class Totals:
    """Adds up a run's steps and usage, allowing every way of counting that the specs permit.

    The specs leave open whether a sub-agent's steps count, and whether a failed one's usage does.
    """

    def __init__(self) -> None:
        self.steps = 0
        self.usage = NO_USAGE
        self.unseen_callees = 0
        """The number of sub-agents whose events are not in the stream, so their usage is unknown.
        """
        self._callee_steps = self._failed_steps = 0
        self._failed_usage = NO_USAGE

    def add_finished(self, ending: Json) -> None:
        self._callee_steps += ending["steps"]
        self.usage += usage_of(ending)

    def add_failed(self, callee: "Totals") -> None:
        self._failed_steps += callee.steps + callee._callee_steps + callee._failed_steps
        self._failed_usage += callee.usage + callee._failed_usage
        self.unseen_callees += callee.unseen_callees

    def check(self, line: Json, may_be_resumed: bool) -> bool:
        """Raise `Illegal` if the totals are wrong.

        Return whether they exceed what the events show.
        """
        steps, usage = line["steps"], usage_of(line)
        is_open = may_be_resumed or self.unseen_callees > 0
        at_least = "at least " if is_open else ""
        with_callees = self.steps + self._callee_steps
        steps_fit = steps in (self.steps, with_callees, with_callees + self._failed_steps)
        if not (steps_fit or (is_open and steps > self.steps)):
            counted = self.steps if is_open else with_callees
            raise Illegal(f"expected {at_least}{counted}, the calls so far, found {steps}", "steps")
        if usage in (self.usage, self.usage + self._failed_usage):
            return not steps_fit
        for name, key in zip(Usage.__struct_fields__, Usage.__struct_encode_fields__, strict=True):
            summed, stated = getattr(self.usage, name), getattr(usage, name)
            if stated < summed or (stated > summed and not is_open):
                message = f"expected {at_least}{summed}, the sum over the calls, found {stated}"
                raise Illegal(message, "usage", key)
        return True
