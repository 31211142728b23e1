"""Writing a program's documents back as Ingot source, so that a compiler can be asked about them.

Nothing is checked here. A document that no compiler writes gives source that is refused, or that
compiles to something else.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from ingot_conform.oracle.language.statements import Flow
from ingot_ref.document import ir
from ingot_ref.document.types import spell
from ingot_ref.io.jsonio import Json

_ESCAPES = str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\", '"': r"\"", "$": r"\$"}
)
_ACTIONS = {"allow": "allow", "deny": "deny", "requireApproval": "require approval"}


def source_of(documents: Sequence[ir.AgentIr]) -> str:
    """Return one source file with an agent for each document. The first gives the header."""
    agents = {document.agent: document for document in documents}
    package = documents[0].agent.rpartition(".")[0]
    declarations: list[str] = []
    bodies = []
    for document in documents:
        writer = _FlowWriter(document, agents)
        flow = _block("flow", writer.region(document.entry))
        bodies.append(_block(_heading(document), [*_sections(document), flow]))
        declarations += [*_declarations(document), *writer.verifiers]
    header = [f"language {documents[0].language}", f"package {package}" if package else ""]
    return "\n".join([*header, *dict.fromkeys(declarations), *bodies, ""])


def _block(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{heading} {{", *lines, "}"])


def _typed(fields: Iterable[ir.Field]) -> str:
    return ", ".join(f"{field.name}: {field.type}" for field in fields)


def _fields(types: Mapping[str, str]) -> str:
    return _typed(ir.Field(name, type_) for name, type_ in types.items())


def _literal(value: Json) -> str:
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float):
        digits = f"{Decimal(repr(value)):f}"
        return digits if "." in digits else f"{digits}.0"
    return str(value).lower()


def _declarations(document: ir.AgentIr) -> Iterator[str]:
    for name, record in document.types.items():
        yield f"type {name} {{ {_typed(record.fields)} }}"
    for tool in document.tools:
        line = f"tool {tool.name}({_typed(tool.signature.params)}) -> {tool.signature.result}"
        for effect in tool.effects:
            reach = ", ".join(map(_literal, tool.scopes.get(effect, ())))
            line += f" !{effect}({reach})" if reach else f" !{effect}"
        yield line


def _heading(document: ir.AgentIr) -> str:
    outputs = [f" -> {name}<{ir.content_type(type_)}>" for name, type_ in document.outputs.items()]
    return f"agent {document.agent.split('.')[-1]}({_fields(document.inputs)}){''.join(outputs)}"


def _sections(document: ir.AgentIr) -> Iterator[str]:
    match model := document.requirements.model:
        case ir.ExactModel():
            yield f"model exact {_literal(model.reference)}"
        case ir.CapableModel():
            context = [f"context >= {model.context_tokens.min}"] if model.context_tokens else []
            yield _block("model requires", [*model.capabilities, *context])
    yield _block("tools", [f"{tool.transport} {tool.name}" for tool in document.tools])
    kept = [f"{n}: {f.type} = {_literal(f.initial)}" for n, f in document.persistent.items()]
    stores = [f"working ephemeral {{ {_fields(document.state)} }}"]
    yield _block("memory", [*stores, _block("persistent", kept)] if kept else stores)
    budget = document.budget
    cost = budget.cost and f"{budget.cost.amount} {budget.cost.currency}"
    limits = {"steps": budget.steps, "tokens": budget.tokens, "cost": cost}
    yield _block("budget", [f"{k} <= {limit}" for k, limit in limits.items() if limit is not None])
    rules = []
    for subject, rule in document.policy.items():
        detail = _literal(rule.values) if rule.values else rule.qualifier or ""
        rules.append(f"{subject} {_ACTIONS[rule.decision]} {detail}")
    yield _block("policy", rules)


class _FlowWriter:
    def __init__(self, document: ir.AgentIr, agents: Mapping[str, ir.AgentIr]) -> None:
        self._nodes = {node.id: node for node in document.nodes}
        self._scopes = Flow(document, agents).scopes
        self._named: list[str] = []
        """Statements that name a value for a placeholder, which can hold only a path."""
        self._params: Sequence[ir.Argument] = ()
        self._count = 0
        self.verifiers: list[str] = []

    def region(self, node_id: str | None, *, collects: bool = False) -> list[str]:
        """Return the statements of a region. One that `collects` ends in an expression."""
        earlier, self._named = self._named, []
        lines: list[str] = []
        while node_id is not None:
            node = self._nodes[node_id]
            node_id = node.next
            if node.kind not in ("approval", "state.read"):  # The compiler inserts these.
                statement = self._statement(node)
                if node.binding and not (collects and node_id is None):
                    statement = f"{node.binding.replace('$', '_')} = {statement}"
                lines += [*self._named, statement]
                self._named = []
        self._named = earlier
        return lines or (["0"] if collects else [])

    def _statement(self, node: ir.Node) -> str:
        value = self._value
        match node.kind:
            case "branch":
                then = _block(f"if {value(node.condition)}", self.region(node.then))
                return f"{then} {_block('else', self.region(node.otherwise))}"
            case "loop":
                guard = f" while {value(node.guard)}" if node.guard else ""
                return _block(f"loop max {node.max_iterations}{guard}", self.region(node.body))
            case "parallel":
                heading = f"parallel map {value(node.source)} as {node.binder}"
                return _block(heading, self.region(node.body, collects=True))
            case "state.write":
                return f"{node.scope or 'state'}.{node.field} = {value(node.value)}"
            case "artifact.emit":
                return f"emit {node.output} = {value(node.value)}"
            case "checkpoint":
                return f"checkpoint {_literal(node.label)}"
            case "verify":
                self._declare_verifier(node)
        arguments = [value(node.prompt)] if node.prompt else []
        arguments += [f"{argument.name}: {value(argument.value)}" for argument in node.args]
        callee = {
            "llm.call": f"ask<{node.response_type}>",
            "tool.call": f"call {(node.tool or '').partition(':')[2]}",
            "agent.call": f"call {(node.agent or '').split('.')[-1]}",
            "consult": "consult",
            "verify": f"verify {node.verifier}",
        }[node.kind]
        fallback = f" else {value(node.fallback)}" if node.fallback else ""
        return f"{callee}({', '.join(arguments)}){fallback}"

    def _declare_verifier(self, node: ir.Node) -> None:
        scope = self._scopes[node.id]
        params = _fields({one.name: spell(scope.type_of(one.value)) for one in node.args})
        self._params = node.args
        body = f" = {self._value(node.condition)}" if node.condition else ""
        self._params = ()
        self.verifiers.append(f"verifier {node.verifier}({params}){body}")

    def _value(self, value: ir.Value | None) -> str:
        for param in self._params:
            if param.value == value:
                return param.name
        match value:
            case ir.Constant():
                return _literal(value.value)
            case ir.Ref():
                return self._path(value.path)
            case ir.ListOf():
                return f"[{', '.join(map(self._value, value.items))}]"
            case ir.Template():
                return f'"{"".join(map(self._part, value.parts))}"'
            case ir.Unary():
                return f"({value.op}{self._value(value.operand)})"
            case ir.Binary():
                return f"({self._value(value.lhs)} {value.op} {self._value(value.rhs)})"
            case ir.Builtin():
                return f"{value.name}({', '.join(map(self._value, value.args))})"
        return "?"

    def _path(self, path: list[str]) -> str:
        for param in self._params:
            if isinstance(param.value, ir.Ref):
                start = param.value.path
                if path[: len(start)] == start:
                    return ".".join([param.name, *path[len(start) :]])
        root = path[0].removeprefix("$") if "." in path[0] else path[0].replace("$", "_")
        return ".".join([root, *path[1:]])

    def _part(self, part: ir.Text | ir.Substitution) -> str:
        if isinstance(part, ir.Text):
            return part.value.translate(_ESCAPES)
        text = self._value(part.value)
        if not isinstance(part.value, ir.Ref):
            self._count += 1
            self._named.append(f"_part{self._count} = {text}")
            text = f"_part{self._count}"
        return f"${{{text}}}"
