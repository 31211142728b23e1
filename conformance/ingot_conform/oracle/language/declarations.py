"""Checks everything in a document except its flow (Language 0.1 §5 and §7, Agent IR 0.1 §3)."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from ingot_conform.oracle.language.expressions import Objection, is_assignable
from ingot_ref.document import ir, nodes
from ingot_ref.document.program import Program
from ingot_ref.document.types import LITERAL_TYPES, ListType, Type, UnionType, parse_type
from ingot_ref.io.jsonio import Json

_OUTPUT_TYPES = [f"artifact<{type_}>" for type_ in ("text", "markdown", "json", "file")]
_EFFECTS_WITH_REACH = ("network", "filesystem_read", "filesystem_write")
_RESERVED = re.compile(
    "language|package|type|tool|verifier|agent|model|tools|memory|budget|policy|flow|requires"
    "|exact|mcp|working|ephemeral|allow|deny|require|approval|ask|call|parallel|map|as|verify"
    "|emit|if|else|loop|max|while|checkpoint|state|true|false|consult|import|fn"
)


def is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not _RESERVED.fullmatch(name)


def objections(document: ir.AgentIr) -> Iterator[Objection]:
    for check in (_names, _outputs, _budget, _policy, _tools, _lists):
        for message in check(document):
            yield Objection("form", message)
    if cannot_fit_its_steps(document):
        yield Objection("steps", "the shortest path needs more steps than the budget has")


def cannot_fit_its_steps(document: ir.AgentIr) -> bool:
    """Return whether the shortest path is over the budget, which Language 0.1 §5.3 refuses."""
    program = Program(document)

    @cache
    def fewest(first: str | None) -> int:
        region = list(program.region(first))
        branches = [node for node in region if isinstance(node, nodes.Branch)]
        calls = [node for node in region if isinstance(node, (nodes.Call, nodes.Consult))]
        return len(calls) + sum(min(fewest(b.then), fewest(b.otherwise)) for b in branches)

    return document.budget.steps is not None and fewest(document.entry) > document.budget.steps


def _names(document: ir.AgentIr) -> Iterator[str]:
    names = [*document.agent.split("."), *document.inputs, *document.outputs, *document.types]
    names += [*document.state, *document.persistent]
    names += [part.name for _, part in ir.parts_of(document) if isinstance(part, ir.Field)]
    names += [word for tool in document.tools for word in tool.name.split(".")]
    for name in names:
        if not is_identifier(name):
            yield f"`{name}` is not an identifier"
    for name, field in document.persistent.items():
        if not _is_literal(field.initial, parse_type(field.type), document.language):
            yield f"the initial value of `{name}` is not a literal of type `{field.type}`"


def _is_literal(value: Json, type_: Type, language: str) -> bool:
    if isinstance(type_, UnionType):
        return any(_is_literal(value, member, language) for member in type_.members)
    if isinstance(type_, ListType):
        return type(value) is list and all(
            _is_literal(item, type_.item, language) for item in value
        )
    return type(value) in LITERAL_TYPES and is_assignable(
        LITERAL_TYPES[type(value)], type_, language
    )


def _outputs(document: ir.AgentIr) -> Iterator[str]:
    if len(document.outputs) != 1:
        yield f"an agent has one output, not {len(document.outputs)}"
    for name, type_ in document.outputs.items():
        if type_ not in _OUTPUT_TYPES:
            yield f"an output cannot be `{type_}`"
        if not any(node.output == name for node in document.nodes):
            yield f"no node emits `{name}`"


def _budget(document: ir.AgentIr) -> Iterator[str]:
    budget = document.budget
    limits = (budget.steps, budget.tokens, ir.micros(budget.cost.amount) if budget.cost else None)
    if any(limit is not None and limit <= 0 for limit in limits):
        yield "a budget must be positive"
    if budget.cost and budget.cost.currency not in ("usd", "eur", "try"):
        yield f"`{budget.cost.currency}` is not a currency"


def _policy(document: ir.AgentIr) -> Iterator[str]:
    for subject, rule in document.policy.items():
        if subject not in ir.SUBJECTS.values():
            yield f"`{subject}` is not a subject of a policy"
        if rule.values and (subject not in _EFFECTS_WITH_REACH or rule.decision != "allow"):
            yield f"this rule for `{subject}` takes no values"
        if rule.qualifier and (subject, rule.qualifier) != ("secrets", "export"):
            yield f"`{rule.qualifier}` does not qualify `{subject}`"


def _tools(document: ir.AgentIr) -> Iterator[str]:
    if len({tool.ref for tool in document.tools}) < len(document.tools):
        yield "a tool is granted twice"
    for tool in document.tools:
        if (tool.transport, tool.ref) != ("mcp", f"mcp:{tool.name}"):
            yield f"`{tool.ref}` is not the MCP tool `{tool.name}`"
        if not ir.SUBJECTS.keys() >= set(tool.effects):
            yield f"`{tool.name}` has an effect that no tool can declare"
        for effect, reach in tool.scopes.items():
            rule = document.rule_for(effect)
            is_contained = not (rule and rule.values) or set(reach) <= set(rule.values)
            if effect not in tool.effects or not is_contained:
                yield f"the reach of `{tool.name}` is not within its effects and the policy"


def _lists(document: ir.AgentIr) -> Iterator[str]:
    lists: list[Sequence[str]] = [rule.values for rule in document.policy.values()]
    for tool in document.tools:
        lists += [tool.effects, *tool.scopes.values()]
    if isinstance(document.requirements.model, ir.CapableModel):
        lists.append(document.requirements.model.capabilities)
    for values in lists:
        if list(values) != sorted(set(values)):
            yield f"{list(values)} is not sorted and free of repeats"
    # Ingot lists `model_access` whether or not the flow asks a model.
    triggered = {effect for node in document.nodes for effect in node.effects}
    if document.effects not in (sorted(triggered), sorted({ir.MODEL_ACCESS, *triggered})):
        yield "`effects` is not the sorted union of the effects of the nodes"
