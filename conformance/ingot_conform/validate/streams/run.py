"""Checks which event may follow which in one agent's run, with or without the IR."""

from itertools import pairwise
from typing import TypeAlias

from ingot_conform.suite.streams import ENDINGS
from ingot_conform.validate.results import quoted
from ingot_conform.validate.shape import brief
from ingot_conform.validate.streams.totals import Totals, usage_of
from ingot_conform.validate.streams.walk import GraphWalk, Illegal
from ingot_ref.document import nodes
from ingot_ref.io.jsonio import Json

_EventNames: TypeAlias = tuple[str, ...]
"""The events that may come next. `runFailed` always may."""

_PASSES = {kind.each_pass: name for name, kind in nodes.KINDS.items() if kind.each_pass}
ONWARD: _EventNames = ("nodeStarted", *_PASSES, "runFinished")
_ALSO_AFTER: dict[str, _EventNames] = {
    "agentCall": ("runStarted", "fallbackTaken"),
    "checkpoint": ("runStopped",),
}
_FIRST_PASS = {"iteration": 1, "index": 0}
_FIRST_NODE = "n0"
"""Node ids are given in order, so this one precedes every checkpoint and no resumed run has it."""


class AgentRun:
    """Checks the events of one agent's run, starting after its `runStarted`."""

    def __init__(self, opening: Json, walk: GraphWalk | None) -> None:
        self.walk = walk
        self.totals = Totals()
        self.allowed = ONWARD
        self.has_first_node = False
        self.last: Json = opening
        self.node: Json = None
        """The last `nodeStarted`."""
        self.passes: dict[str, Json] = {}
        """The latest event of each loop or fan-out that may still be running, the innermost last.
        """

    def take(self, name: str, event: Json) -> None:
        if name == "nodeStarted":
            self._start_node(event)
        elif name in _PASSES:
            self._begin_pass(name, event)
        elif name != "runFinished":
            self._within_node(name, event)
        if self.walk:
            self.walk.take(name, event)
        if name in ENDINGS:
            self._leave_until(None)
        self.last = event

    def _start_node(self, event: Json) -> None:
        node_id, kind = event["node"], nodes.KINDS[event["kind"]]
        self.node, self.allowed = event, kind.events[:1] or ONWARD
        if kind.because:
            self.allowed += ("fallbackTaken",)
        self.has_first_node |= node_id == _FIRST_NODE
        self.totals.steps += kind.costs_a_step
        if kind.each_pass:
            self.passes.pop(node_id, None)
            self.passes[node_id] = event

    def _begin_pass(self, name: str, event: Json) -> None:
        node_id, key = event["node"], "iteration" if name == "loopIteration" else "index"
        last = self.passes.get(node_id)
        is_first = last is self.last and last.get("kind") == _PASSES[name]
        if last is None or not (is_first or last["event"] == name):
            raise Illegal(f"the run is not in a `{_PASSES[name]}` {quoted(node_id)}", "node")
        self._leave_until(node_id)
        due = _FIRST_PASS[key] if is_first else last[key] + 1
        if event[key] != due:
            raise Illegal(f"expected {due}, found {event[key]}", key)
        if event.get("total") != last.get("total", event.get("total")):
            raise Illegal(f"expected {last['total']}, as before, found {event['total']}", "total")
        if key == "index" and event["index"] >= event["total"]:
            raise Illegal(f"expected less than the `total` of {event['total']}", key)
        self.passes[node_id], self.allowed = event, ONWARD

    def _leave_until(self, node_id: str | None) -> None:
        while self.passes and next(reversed(self.passes)) != node_id:
            left, last = self.passes.popitem()
            if "total" in last and last["index"] + 1 < last["total"]:
                done = f"{last['index'] + 1} of its {last['total']} elements"
                raise Illegal(f"the fan-out {quoted(left)} was left after {done}")

    def _within_node(self, name: str, event: Json) -> None:
        self._expect(event, "node", self.node["node"], "the node that is running")
        kind = nodes.KINDS[self.node["kind"]]
        following = dict(pairwise(kind.events)).get(name)
        self.allowed = (following,) if following else (*ONWARD, *_ALSO_AFTER.get(name, ()))
        if name == "modelCall":
            self.totals.usage += usage_of(event)
        elif name == "agentCall":
            self.totals.unseen_callees += 1
        elif name == "fallbackTaken":
            self._expect(event, "because", kind.because, "as for this kind of node")
        elif name == "consultationAnswered":
            self._expect(event, "index", self.last["index"], "that of the question")
            if event["answer"] not in (self.last.get("choices") or [event["answer"]]):
                raise Illegal(f"{brief(event['answer'])} is not among the choices", "answer")
        elif name == "runStopped":
            self._expect(event, "label", self.last["label"], "that of the checkpoint")
        elif event.get("allowed") is False or event.get("outcome") == "failed":
            self.allowed = ()

    def out_of_turn(self, name: str) -> Illegal:
        """Return the error for an event called `name` that may not come next."""
        allowed = [f"`{n}`" for n in self.allowed or ("runFailed",)]
        wanted = "the next node or the end" if "`nodeStarted`" in allowed else " or ".join(allowed)
        last = f"`{self.last['event']}`"
        if self.last is self.node:
            last = f"the start of the `{self.node['kind']}` {quoted(self.node['node'])}"
        return Illegal(f"expected {wanted} after {last}, found `{name}`", "event")

    @staticmethod
    def _expect(event: Json, key: str, value: Json, why: str) -> None:
        if event[key] != value:
            raise Illegal(f"expected {brief(value)}, {why}, found {brief(event[key])}", key)
