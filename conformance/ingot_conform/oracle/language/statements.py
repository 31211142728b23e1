"""Checks the statements of a flow (Language 0.1 §6 and §7, Agent IR 0.1 §4 and §6)."""

import re
from collections.abc import Mapping, Sequence

from ingot_conform.oracle.language.declarations import is_identifier
from ingot_conform.oracle.language.expressions import UNKNOWN, Objection, Scope
from ingot_ref.document import ir, nodes
from ingot_ref.document.program import Program
from ingot_ref.document.types import ListType, Type, parse_type

_OPTIONS: dict[str, Mapping[str, Type]] = {
    "llm.call": {
        "context": UNKNOWN,
        "max_tokens": "int",
        "system": "string",
        "temperature": "float",
    },
    "consult": {"choices": ListType("string"), "context": UNKNOWN},
}
"""The named arguments of `ask` and `consult`, in the order in which they are written."""


def stored_names(*values: object) -> list[str]:
    """Return the bindings of `state.read` nodes that `values` use, in order of first use."""
    refs = [part for _, part in ir.parts_of(values) if isinstance(part, ir.Ref)]
    roots = dict.fromkeys(ref.path[0] for ref in refs)
    return [root for root in roots if root.startswith(("$state.", "$memory."))]


class Flow:
    """Walks a document's flow and collects `objections`.

    The document must pass `check.problems`.
    """

    def __init__(self, document: ir.AgentIr, agents: Mapping[str, ir.AgentIr]) -> None:
        self._document, self._agents, self._program = document, agents, Program(document)
        self._written = {node.id: node for node in document.nodes}
        self.objections: list[Objection] = []
        self.scopes: dict[str, Scope] = {}
        """The names that each node can see, by node id."""
        self._region(document.entry, {n: parse_type(t) for n, t in document.inputs.items()})
        for node_id in self._written:
            if node_id not in self.scopes or not re.fullmatch(r"n\d+", node_id):
                self._object(f"the node `{node_id}` is out of the flow, or is not numbered")

    def _region(
        self, first: str | None, names: Mapping[str, Type], guard: ir.Value | None = None
    ) -> Type:
        """Check a region, and return the type of its last node's result."""
        scope = Scope(self._document, names, self.objections)
        result: Type = UNKNOWN
        reads: list[str] = []
        gated: Sequence[str] = ()
        for node in self._program.region(first):
            written = self._written[node.id]
            if node.id in self.scopes:
                self._object(f"`{node.id}` is in two regions")
                return UNKNOWN
            self.scopes[node.id] = scope
            if isinstance(node, nodes.Approval):
                if gated or not node.effects or node.next is None:
                    self._object(f"the gate `{node.id}` stands before no call that needs it")
                gated = node.effects
                continue
            result = self._result(node, scope)
            if isinstance(node, nodes.StateRead):
                reads.append(f"${node.scope or 'state'}.{node.field}")
                scope.names[node.binding or ""] = result
                if node.binding != reads[-1]:
                    self._object(f"the read `{node.id}` must bind `{reads[-1]}`")
                continue
            if isinstance(node, nodes.Checkpoint) and node.resumable != self._is_top(first):
                self._object("a checkpoint is resumable at the top level, and only there")
            self._check_reads(reads, written)
            self._check_effects(written, gated)
            reads, gated = [], ()
            if node.binding is not None:
                if not nodes.KINDS[node.kind].binds:
                    self._object(f"`{node.kind}` binds nothing")
                self._bind(scope.names, node.binding, result)
        if first is not None:
            self._check_reads(reads, guard)  # A loop's body ends by reading for the guard again.
        return result

    def _is_top(self, first: str | None) -> bool:
        return first == self._document.entry

    def _result(self, node: nodes.Node, scope: Scope) -> Type:
        """Check the values of a node, and return the type of what it binds."""
        match node:
            case nodes.Call():
                result = self._call(node, scope)
                if node.fallback:
                    scope.expect(node.fallback, result, "a fallback")
                return result
            case nodes.Consult():
                self._request(node, scope)
                return "string"
            case nodes.Parallel():
                return self._fan_out(node, scope)
            case nodes.StateRead():
                return self._type_of_field(node)
            case nodes.StateWrite():
                scope.expect(node.value, self._type_of_field(node), f"`{node.field}`")
            case nodes.Emit():
                content = parse_type(self._program.content_types[node.output])
                scope.expect(node.value, content, f"the output `{node.output}`")
            case nodes.Branch():
                scope.expect(node.condition, "bool", "a condition")
                self._region(node.then, scope.names)
                self._region(node.otherwise, scope.names)
            case nodes.Loop():
                if not node.max_iterations or node.max_iterations < 0:
                    self._object("a loop needs a positive bound")
                if node.guard:
                    scope.expect(node.guard, "bool", "a guard")
                self._region(node.body, scope.names, node.guard)
            case nodes.Verify():
                self._verify(node, scope)
            case nodes.Checkpoint(label=None):
                self._object("a checkpoint needs a label")
            case nodes.Malformed():
                self._object(node.fault)
        return UNKNOWN

    def _call(self, node: nodes.Call, scope: Scope) -> Type:
        if isinstance(node, nodes.LlmCall):
            self._request(node, scope)
            self._expect_effects(node, [ir.MODEL_ACCESS])
            return parse_type(node.response_type)
        if isinstance(node, nodes.ToolCall):
            tool = self._program.tools[node.tool]
            params = {param.name: param.type for param in tool.signature.params}
            if [argument.name for argument in node.args] != list(params):
                self._object(f"the arguments are not the parameters of `{tool.name}`, in order")
            self._arguments(node.args, {n: parse_type(t) for n, t in params.items()}, scope)
            self._expect_effects(node, tool.effects)
            return parse_type(tool.signature.result)
        name = self._written[node.id].agent or ""
        if name not in self._agents:
            self._object(f"the program has no agent `{name}`")
            return UNKNOWN
        if self._leads_back(name):
            self.objections.append(Objection("recursion", "an agent calls itself"))
        callee = self._agents[name]
        if sorted(argument.name for argument in node.args) != sorted(callee.inputs):
            self._object(f"the arguments are not the inputs of `{name}`")
        self._arguments(node.args, {n: parse_type(t) for n, t in callee.inputs.items()}, scope)
        effects = {effect for tool in callee.tools for effect in tool.effects}
        self._expect_effects(node, sorted({ir.MODEL_ACCESS, *effects}))
        return parse_type(ir.content_type(next(iter(callee.outputs.values()), UNKNOWN)))

    def _leads_back(self, callee: str) -> bool:
        reached, pending = set(), [callee]
        while pending:
            name = pending.pop()
            if name in self._agents and name not in reached:
                reached.add(name)
                pending += [node.agent for node in self._agents[name].nodes if node.agent]
        return self._document.agent in reached

    def _request(self, node: nodes.LlmCall | nodes.Consult, scope: Scope) -> None:
        scope.expect(node.prompt, "string", "a prompt")
        options, names = _OPTIONS[node.kind], [argument.name for argument in node.args]
        if names != [name for name in options if name in names]:
            self._object(f"the arguments must be among {', '.join(options)}, and in that order")
        self._arguments(node.args, options, scope)
        for argument in node.args:
            if argument.name == "context":
                scope.expect_no_binary(scope.type_of(argument.value), "a context")
            if argument.name == "choices" and not _is_list_of_literals(argument.value):
                self._object("`choices` must be a list of string literals, and not empty")
        if isinstance(node, nodes.Consult):
            self._expect_effects(node, ["human"])

    def _arguments(
        self, arguments: Sequence[ir.Argument], params: Mapping[str, Type], scope: Scope
    ) -> None:
        for argument in arguments:
            scope.expect(argument.value, params.get(argument.name, UNKNOWN), f"`{argument.name}`")

    def _fan_out(self, node: nodes.Parallel, scope: Scope) -> Type:
        source = scope.type_of(node.source)
        if not isinstance(source, ListType) and source != UNKNOWN:
            self.objections.append(Objection("types", "the source of a fan-out is not a list"))
        if node.mode is None:
            self._object("a fan-out needs a `mode`")
        names = dict(scope.names)
        self._bind(names, node.binder, source.item if isinstance(source, ListType) else UNKNOWN)
        return ListType(self._region(node.body, names))

    def _verify(self, node: nodes.Verify, scope: Scope) -> None:
        self._arguments(node.args, {}, scope)
        if not is_identifier(node.verifier):
            self._object(f"`{node.verifier}` is not an identifier")
        if node.condition:
            scope.expect(node.condition, "bool", "a check")
            if not _roots(node.condition) <= _roots(node.args):
                self._object("a check reads a name that is not among its arguments")

    def _type_of_field(self, node: nodes.StateRead | nodes.StateWrite) -> Type:
        declared = self._program.memory_types if node.scope == "memory" else self._document.state
        return parse_type(declared[node.field])

    def _bind(self, names: dict[str, Type], name: str, type_: Type) -> None:
        if name in names or not is_identifier(name.removeprefix("$")):
            self._object(f"`{name}` is bound already, or is not an identifier")
        names[name] = type_

    def _check_reads(self, reads: list[str], statement: ir.Node | ir.Value | None) -> None:
        if sorted(reads) != sorted(stored_names(statement)):
            self._object("a statement must come after one read of each field that it uses")

    def _expect_effects(self, node: nodes.Call | nodes.Consult, expected: list[str]) -> None:
        if list(node.effects) != expected:
            self._object(f"the effects of `{node.id}` must be {expected}")

    def _check_effects(self, node: ir.Node, gated: Sequence[str]) -> None:
        needing_approval = []
        for effect in node.effects:
            rule = self._document.rule_for(effect)
            if effect != ir.MODEL_ACCESS and (rule is None or rule.decision == "deny"):
                self.objections.append(Objection("policy", f"`{effect}` is not granted"))
            elif rule and rule.decision == "requireApproval":
                needing_approval.append(effect)
        if list(gated) != needing_approval:
            self._object(f"a gate before `{node.id}` must list exactly {needing_approval}")

    def _object(self, message: str) -> None:
        self.objections.append(Objection("form", message))


def _roots(part: object) -> set[str]:
    return {ref.path[0] for _, ref in ir.parts_of(part) if isinstance(ref, ir.Ref)}


def _is_list_of_literals(value: ir.Value) -> bool:
    items = value.items if isinstance(value, ir.ListOf) else []
    return bool(items) and all(isinstance(item, (ir.Constant, ir.Template)) for item in items)
