"""What a project's runs reach: nodes, arms, bodies, fallbacks and failing checks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeAlias, cast

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr, Node
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.results import CoveragePoint, PointKind, ProjectCoverage

Hits: TypeAlias = Counter[tuple[str, str, PointKind]]
"""The number of hits for each agent, node and kind of point."""


class HitCounter(EventSink):
    """Counts the coverage points that the events of one or more runs reach."""

    def __init__(self) -> None:
        self.hits: Hits = Counter()
        self._agents: list[str] = []

    def emit(self, event: events.Event) -> None:
        match event:
            case events.NodeStarted():
                self.hits[self._agents[-1], event.node, "node"] += 1
            case events.BranchTaken():
                self.hits[self._agents[-1], event.node, event.arm] += 1
            case events.LoopIteration() | events.MapIteration():
                self.hits[self._agents[-1], event.node, "body"] += 1
            case events.FallbackTaken():
                self.hits[self._agents[-1], event.node, "fallback"] += 1
            case events.Verified(outcome="failed"):
                self.hits[self._agents[-1], event.node, "failed-check"] += 1
            case events.RunStarted():
                self._agents.append(event.agent)
            case events.RunFinished() | events.RunFailed():
                self._agents.pop()


def coverage_of(agents: Mapping[str, AgentIr], hits: Hits, lines: SourceLines) -> ProjectCoverage:
    """Return every coverage point of `agents` with its hits, in source order."""
    points = [
        CoveragePoint(kind, lines.place(agent, node.id), hits[agent, node.id, kind])
        for agent, ir in agents.items()
        for node in ir.nodes
        for kind in _kinds(node)
    ]
    points.sort(key=lambda point: (point.place.file or "", point.place.line or 0))
    return ProjectCoverage(len([point for point in points if point.hits]), points)


def _kinds(node: Node) -> Iterator[PointKind]:
    yield "node"
    yield from cast(tuple[PointKind, ...], nodes.KINDS[node.kind].regions)
    if node.fallback is not None:
        yield "fallback"
    if node.kind == "verify" and node.condition is not None:
        yield "failed-check"
