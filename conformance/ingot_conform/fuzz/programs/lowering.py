"""Compiles a sketch to IR, adding the state reads, approvals and declarations as Ingot would."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.sketch import (
    AGAIN,
    MAIN,
    Expr,
    Flow,
    ScriptedReply,
    Sketch,
    Step,
    effects_of,
    expressions_of,
    steps_in,
)
from ingot_conform.suite import builder
from ingot_conform.suite.builder import Form
from ingot_conform.suite.builder.flows import Object
from ingot_ref.formats.prices import MILLION

_STORES = ("state", "memory")


class Documents:
    """The IR documents for a sketch: the main agent and those that it calls.

    `used` says what each agent consumes, and its limits are set relative to that. An agent that is
    not in `used` gets no limits.
    """

    def __init__(self, sketch: Sketch, used: Mapping[str, Counter[str]]) -> None:
        self.sketch, self._used = sketch, used
        self.callees: list[Object] = []
        self.replies: dict[tuple[str, str], tuple[ScriptedReply, ...]] = {}
        """The scripted replies, by node id and by the tool, type or kind that is requested there.

        The id alone is not enough, because agents reuse ids and a request does not name its agent.
        """
        self.main: Object = _Agent(self, sketch.main).document() | {"irVersion": sketch.version}
        if sketch.omits_an_output:
            self.main["outputs"]["owed"] = "artifact<text>"

    def limits(self, agent: Step) -> dict[str, int]:
        if agent.name not in self._used:
            return {}
        used = self._used[agent.name]
        return {name: max(0, used[name] + room) for name, room in agent.slack.items()}


class _Agent:
    """Compiles one agent of a sketch to its IR document."""

    def __init__(self, documents: Documents, agent: Step) -> None:
        self._documents, self._agent = documents, agent
        self._count = 0
        self._fields: dict[str, dict[str, str]] = {store: {} for store in _STORES}

    def document(self) -> Object:
        agent, sketch = self._agent, self._documents.sketch
        flow = self._region(agent.body)
        inputs = {name: given.type for name, given in sorted(agent.args.items())}
        own = list(steps_in(agent.body, callees=False))
        decisions = {
            effect.replace("secret_access", "secrets"): agent.policy[effect]
            for effect in agent.policy
        }
        if any(step.kind == "consult" for step in own):
            decisions.setdefault("human", "allow")
        mentioned = {*inputs.values(), *(step.type for step in own)}
        mentioned |= {part.type for step in own for part in expressions_of(step)}
        persistent = self._persistent()
        declarations = {
            "inputs": inputs,
            "types": _records(mentioned | {field["type"] for field in persistent.values()}),
            "state": dict(sorted(self._fields["state"].items())),
            "persistent": persistent,
            "budget": self._budget(),
            "policy": builder.policy(**decisions),
        }
        written = {key: value for key, value in declarations.items() if value}
        document = builder.agent(*flow, name=agent.name, **written)
        if sketch.backwards:
            document["nodes"].reverse()
        return document

    def _persistent(self) -> Object:
        sketch = self._documents.sketch
        initial = {name: given.value for name, given in sketch.initial.items()}
        types = dict(self._fields["memory"])
        if self._agent is sketch.main:
            types = {name: data.FIELDS[name] for name in initial} | types
        return {
            name: {"type": type_, "initial": initial.get(name, data.plain(type_))}
            for name, type_ in sorted(types.items())
        }

    def _budget(self) -> Object:
        limits = self._documents.limits(self._agent)
        budget: Object = {name: limits[name] for name in ("steps", "tokens") if name in limits}
        if "cost" in limits:
            amount = "{}.{:06}".format(*divmod(limits["cost"], MILLION)).rstrip("0").rstrip(".")
            budget["cost"] = {"amount": amount, "currency": "usd"}
        return budget

    def _region(self, flow: Flow) -> list[Object]:
        nodes: list[Object] = []
        for step in flow:
            nodes += self._reads(step)
            effects = self._effects(step)
            if gated := [e for e in effects if self._agent.policy.get(e) == "requireApproval"]:
                nodes.append(self._id() | builder.gate(*gated))
            node = self._id()  # A node is numbered before the nodes inside it, as in the builder.
            node |= self._node(step, effects)
            if step.replies:
                asked = node.get("tool") or (step.type if step.kind == "llm.call" else step.kind)
                self._documents.replies[node["id"], asked] = step.replies
            nodes.append(node)
        return nodes

    def _id(self) -> Object:
        self._count += 1
        return {"id": f"n{self._count - 1}"}

    def _effects(self, step: Step) -> list[str]:
        if step.kind != "agent.call":
            return list(step.effects)
        return effects_of(self._documents.sketch.main.body if step.calls_itself else step.body)

    def _reads(self, step: Step) -> Iterator[Object]:
        """Yield a `state.read` node for each field that the step uses (Agent IR 0.1 §4.4)."""
        used = {(part.op, part.value): part for part in expressions_of(step) if part.op in _STORES}
        for (store, name), part in used.items():
            self._fields[store][name] = part.type
            yield self._id() | builder.read(name, scope=_scope(store))

    def _node(self, step: Step, effects: list[str]) -> Object:
        value = self._form(step.value) if step.value else None
        fallback = self._form(step.fallback) if step.fallback else None
        args = {name: self._form(given) for name, given in step.args.items()}
        match step.kind:
            case "llm.call":
                return builder.ask(value, step.type, args, into=step.into, fallback=fallback)
            case "tool.call":
                params = {name: given.type for name, given in step.args.items()}
                grant = builder.tool(step.name, step.type, effects, params)
                return builder.call(grant, args, into=step.into, fallback=fallback)
            case "agent.call":
                if step.defines_agent:
                    self._documents.callees.append(_Agent(self._documents, step).document())
                elif step.calls_itself:
                    args = {
                        n: builder.literal(False) if n == AGAIN else builder.given(n)
                        for n in self._agent.args
                    }
                effects = sorted([*effects, "model_access"])
                return builder.delegate(
                    step.name or MAIN, args, into=step.into, fallback=fallback, effects=effects
                )
            case "consult":
                return builder.consult(value, step.choices, args, into=step.into)
            case "branch":
                return builder.branch(value, self._region(step.body), self._region(step.otherwise))
            case "loop":
                # The guard's fields are read again at the end of each pass.
                body = [*self._region(step.body), *self._reads(step)]
                return builder.loop(step.most, *body, guard=value)
            case "parallel":
                return builder.parallel(value, step.name, *self._region(step.body), into=step.into)
            case "verify":
                return builder.verify(step.name, value, args)
            case "state.write":
                self._fields[step.scope][step.name] = step.type
                return builder.write(step.name, value, scope=_scope(step.scope))
            case "artifact.emit":
                return builder.emit(step.name, value, step.type)
        return builder.checkpoint(step.name)

    def _form(self, expression: Expr) -> Form:
        op, operands = expression.op, expression.operands
        match op:
            case "literal":
                return builder.literal(expression.value, expression.type)
            case "ref":
                is_input = expression.value[0] in self._agent.args
                return builder.ref(*expression.value, scope="input" if is_input else "binding")
            case "state" | "memory":
                return builder.ref(f"${op}.{expression.value}")
            case "template":
                return builder.text(*map(self._part, operands))
            case "unknown":
                return Form(kind="unknown")
        forms = [self._form(operand) for operand in operands]
        match op:
            case "list":
                return builder.items(*forms)
            case "len":
                return builder.length(*forms)
            case "!" | "negate":
                return builder.unary(op.replace("negate", "-"), *forms)
        return builder.binary(forms[0], op, forms[1])

    def _part(self, part: Expr) -> str | Form:
        words: str = part.value
        return words if part.op == "words" else builder.slot(self._form(part), part.type)


def _scope(store: str) -> str | None:
    return None if store == "state" else store


def _records(types: Iterable[str]) -> Object:
    names = {name for type_ in types for name in data.TYPES.reachable_names(type_)}
    return {name: builder.record(**data.RECORDS[name]) for name in sorted(names & {*data.RECORDS})}
