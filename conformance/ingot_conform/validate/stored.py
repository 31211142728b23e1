"""The checks on cassettes, snapshots, memory stores and case files that no schema can express."""

from collections.abc import Iterator, Mapping

import msgspec

from ingot_conform.suite.versions import CASSETTE_LISTS
from ingot_conform.validate.results import FaultAt, Findings, quoted
from ingot_conform.validate.shape import brief
from ingot_ref.document import ir, nodes
from ingot_ref.document.name_rules import type_mismatches
from ingot_ref.io.jsonio import Json


class Agents(msgspec.Struct, frozen=True):
    """The IR that a file is checked against."""

    root: ir.AgentIr
    by_name: Mapping[str, ir.AgentIr]

    @property
    def missing(self) -> list[str]:
        called = {node.agent for agent in self.by_name.values() for node in agent.nodes}
        return sorted(name for name in called if name and name not in self.by_name)


def check_cassette(cassette: Json, agents: Agents | None, findings: Findings) -> Iterator[FaultAt]:
    version = cassette["cassetteVersion"]
    for key, since in CASSETTE_LISTS.items():
        if cassette.get(key) and version < since:
            yield (key,), f"a cassette of version {version} has no `{key}`; they came with {since}"
        yield from _indexes(key, cassette.get(key, []))
    for at, row in enumerate(cassette.get("toolCalls", [])):
        if ("value" in row) == (row.get("error") is not None):
            found = "both" if "value" in row else "neither"
            yield ("toolCalls", at), f"expected one of `value` and `error`, found {found}"
    if agents is None:
        return
    if other := _other_agent(cassette, agents):
        yield other
    elif agents.missing:
        findings.note(
            f"node ids were not checked: the IR of {quoted(agents.missing[0])} is missing"
        )
    else:
        yield from _rows(cassette, agents)


def _indexes(key: str, rows: list[Json]) -> Iterator[FaultAt]:
    """Check the rows' indexes. An added or removed row gives one error, not one per later row."""
    last = -1
    for at, row in enumerate(rows):
        if row["index"] not in (at, last + 1):
            yield (key, at, "index"), f"expected {at}, the row's position, found {row['index']}"
        last = row["index"]


def _rows(cassette: Json, agents: Agents) -> Iterator[FaultAt]:
    """Yield the cassette rows whose node, type or tool does not match the IR."""
    # A row does not name its agent, so its node may belong to any of them.
    fitting: dict[tuple[str, str], list[dict[str, Json]]] = {}
    for agent in agents.by_name.values():
        tools = {tool.ref: tool for tool in agent.tools}
        for node in agent.nodes:
            fields = {"responseType": node.response_type} if node.kind == "llm.call" else {}
            if tool := tools.get(node.tool or ""):
                fields = {"tool": tool.name, "resultType": tool.signature.result}
            fitting.setdefault((node.id, node.kind), []).append(fields)
    for key, kind in ((facts.rows, kind) for kind, facts in nodes.KINDS.items() if facts.rows):
        for at, row in enumerate(cassette.get(key, [])):
            options = fitting.get((row["node"], kind))
            if options is None:
                yield (key, at, "node"), f"the IR has no `{kind}` with the id {quoted(row['node'])}"
                continue
            wrong = [[item for item in o.items() if row[item[0]] != item[1]] for o in options]
            for name, value in min(wrong, key=len):
                yield (key, at, name), as_the_ir_has(value, row[name])


def check_snapshot(snapshot: Json, agents: Agents | None, _: Findings) -> Iterator[FaultAt]:
    for name, output in snapshot.get("outputs", {}).items():
        if output["name"] != name:
            yield ("outputs", name, "name"), f"expected {brief(name)}, the output's key"
    if agents is None:
        return
    stops = {n.id: n for n in agents.root.nodes if n.kind == "checkpoint" and n.resumable}
    if other := _other_agent(snapshot, agents):
        yield other
    elif snapshot["artifact"] != agents.root.digest():
        yield ("artifact",), f"expected `{agents.root.digest()}`; the IR has changed since the stop"
    elif stop := stops.get(snapshot["stoppedAt"]):
        for key, value in (("label", stop.label or ""), ("resumeAt", stop.next)):
            if snapshot[key] != value:
                yield (key,), as_the_ir_has(value, snapshot[key])
    else:
        yield ("stoppedAt",), "expected the id of a resumable checkpoint"


def check_memory(store: Json, agents: Agents | None, _: Findings) -> Iterator[FaultAt]:
    shape, fields = store["shape"], store["fields"]
    for name in sorted(fields.keys() - shape):
        yield ("fields", name), f"{quoted(name)} is not in `shape`"
    typed = {name: (value, shape[name]) for name, value in fields.items() if name in shape}
    for name, fault in type_mismatches(typed, agents.root.types if agents else {}):
        yield ("fields", name), fault
    if agents is None:
        return
    declared = {name: field.type for name, field in agents.root.persistent.items()}
    if other := _other_agent(store, agents):
        yield other
        return
    for name in sorted({*shape, *declared}):
        if name not in declared:
            yield ("shape", name), f"the IR has no persistent field {quoted(name)}"
        elif shape.get(name) != declared[name]:
            yield ("shape", name), as_the_ir_has(declared[name], shape.get(name))


def check_case(manifest: Json, _: Agents | None, __: Findings) -> Iterator[FaultAt]:
    has_stopped = False
    for at, terms in enumerate((manifest, *manifest.get("then", ())), -1):
        path = ("then", at) if at >= 0 else ()
        if terms.get("resume") and not has_stopped:
            yield (*path, "resume"), "this run resumes, but no run before it stops"
        if terms["outcome"] == "stopped" and "stop-at" not in terms:
            yield (*path, "outcome"), "a run can only stop if it has `stop-at`"
        has_stopped |= terms["outcome"] == "stopped"


def as_the_ir_has(expected: Json, found: Json) -> str:
    """Return the message for a value that differs from the one in the IR."""

    def show(value: Json) -> str:
        return f"[{', '.join(map(brief, value))}]" if isinstance(value, list) else brief(value)

    return f"expected {show(expected)}, as the IR has it, found {show(found)}"


def _other_agent(document: Json, agents: Agents) -> FaultAt | None:
    name = agents.root.agent
    if document["agent"] == name:
        return None
    return ("agent",), as_the_ir_has(name, document["agent"])
