"""Checks how the runs in a stream begin, nest and end."""

from ingot_conform.suite.streams import ENDINGS
from ingot_conform.validate.results import Findings, quoted
from ingot_conform.validate.shape import brief
from ingot_conform.validate.stored import Agents, as_the_ir_has
from ingot_conform.validate.streams.run import ONWARD, AgentRun
from ingot_conform.validate.streams.walk import Graph, GraphWalk, Illegal
from ingot_ref.io.jsonio import Json


class Order:
    """Tracks the runs in a stream: the outermost, and the sub-agents that are running inside it.

    Checking stops at the first error, because nobody can say what should follow a wrong event.
    """

    def __init__(self, agents: Agents | None, findings: Findings) -> None:
        self.ending: Json = None
        """The last event of the outermost run, once it has come."""
        self.has_fault = False
        self._agents, self._findings = agents, findings
        self._graphs = {n: Graph(agent) for n, agent in agents.by_name.items()} if agents else {}
        self._runs: list[AgentRun] = []
        self._outermost: AgentRun | None = None
        self._may_fail_again = False

    @property
    def is_open(self) -> bool:
        return bool(self._runs)

    def take(self, line: int, event: Json) -> None:
        if self.has_fault:
            return
        name = event["event"]
        try:
            if self._runs:
                self._follow(self._runs[-1], name, event)
            elif self.ending is None:
                self._begin(name, event)
            elif name == "runFailed" and self._may_fail_again:
                self._may_fail_again = False
            else:
                raise Illegal(f"nothing may follow `{self.ending['event']}`, found `{name}`")
        except Illegal as fault:
            self._findings.add(line, fault.path, str(fault))
            self.has_fault = True

    def check_stop(self, line: Json) -> None:
        """Check the totals of a stopped run, which only its record states."""
        if self._outermost:
            self._check_totals(self._outermost, line)

    def _begin(self, name: str, event: Json) -> None:
        if name == "runFailed":  # A refused run may emit only this event.
            self.ending = event
        elif name != "runStarted":
            raise Illegal(f"expected `runStarted` first, found `{name}`", "event")
        elif self._agents and event["agent"] != self._agents.root.agent:
            raise Illegal(as_the_ir_has(self._agents.root.agent, event["agent"]), "agent")
        else:
            self._push(event, self._walk(event["agent"]))

    def _follow(self, run: AgentRun, name: str, event: Json) -> None:
        if name not in run.allowed and name != "runFailed":
            raise run.out_of_turn(name)

        if name == "runStarted":
            self._call(run, event)
        elif name == "runFailed":
            # A refused sub-agent may emit only this event, and its caller's is still to come.
            self._may_fail_again |= run.last["event"] == "agentCall"
            self._end(event)
        else:
            run.take(name, event)
            if name == "runFinished":
                self._check_totals(run, event)
            elif name == "runStopped" and run is not self._outermost:
                raise Illegal("a sub-agent cannot stop", "event")
            if name in ENDINGS:
                self._end(event)

    def _call(self, caller: AgentRun, event: Json) -> None:
        if event["agent"] != caller.last["agent"]:
            called = brief(caller.last["agent"])
            raise Illegal(f"expected {called}, as called, found {brief(event['agent'])}", "agent")
        caller.totals.unseen_callees -= 1
        self._push(event, self._walk(event["agent"]))

    def _walk(self, agent: str) -> GraphWalk | None:
        if agent in self._graphs:
            return GraphWalk(self._graphs[agent], may_resume=not self._runs)
        if self._agents:
            self._findings.note(
                f"{quoted(agent)} was not checked against its flow: its IR is missing"
            )
        return None

    def _push(self, opening: Json, walk: GraphWalk | None) -> None:
        self._runs.append(AgentRun(opening, walk))
        self._outermost = self._runs[0]

    def _end(self, event: Json) -> None:
        run = self._runs.pop()
        if not self._runs:
            self.ending = event
            return
        caller = self._runs[-1]
        caller.last = event
        if event["event"] == "runFinished":
            caller.totals.add_finished(event)
            caller.allowed = ONWARD
        else:
            caller.totals.add_failed(run.totals)
            caller.allowed = ("fallbackTaken",)

    def _check_totals(self, run: AgentRun, line: Json) -> None:
        is_resumed = run.walk.is_resumed if run.walk else not run.has_first_node
        is_resumed &= run is self._outermost
        if run.totals.check(line, is_resumed) and is_resumed:
            self._findings.note(
                "treated as a resumed run, whose totals include the part before the stop"
            )
