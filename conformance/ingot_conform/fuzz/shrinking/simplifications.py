"""Yields simpler forms of one step, expression or value, with the largest change first."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.sketch import SAMPLING, Expr, ScriptedReply, Step, literal
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

K = TypeVar("K")
T = TypeVar("T")
Observed: TypeAlias = Mapping[str, Json]
"""The value that each expression last had in a run, by its `repr`."""

_TEXT = literal("a", "string")
_TEXTS = literal(["a"], "string[]")


def without_each(parts: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    return (parts[:index] + parts[index + 1 :] for index in range(len(parts)))


def with_one_changed(
    parts: tuple[T, ...], simpler: Callable[[T], Iterator[T]]
) -> Iterator[tuple[T, ...]]:
    for index, part in enumerate(parts):
        yield from ((*parts[:index], one, *parts[index + 1 :]) for one in simpler(part))


def without_each_key(members: dict[K, T]) -> Iterator[dict[K, T]]:
    return map(dict, without_each(tuple(members.items())))


def folded(expression: Expr, observed: Observed) -> Expr:
    """Return a literal of the value that `expression` had in the observed run."""
    value = observed.get(repr(expression), data.plain(expression.type))
    return literal(value, expression.type)


def simpler_steps(step: Step, observed: Observed) -> Iterator[Step]:
    """Yield simpler forms of `step` itself, leaving the steps inside it unchanged."""
    if step.replies:
        yield from _simpler_calls(step)
    if step.kind in ("state.write", "artifact.emit") and step.flawed:
        yield replace(step, type="string", value=literal(1, "json"))
    elif step.kind == "artifact.emit":
        yield replace(step, type="json")
    elif step.kind == "state.write" and step.scope == "memory":
        yield replace(step, scope="state")
    elif step.kind == "parallel":
        yield replace(step, value=_TEXTS)
    elif step.kind == "checkpoint":
        yield from (replace(step, name=label) for label in smaller(step.name, "string"))
    elif step.kind == "loop":
        bounds = range(1, min(step.most, 3)) if step.most else [1]
        yield from (replace(step, most=most) for most in bounds)
    if step.kind in ("loop", "verify"):
        yield replace(step, value=None if step.kind == "loop" else literal(True, "bool"))
    yield replace(step, args={})
    yield replace(step, fallback=None)
    yield replace(step, effects=())
    yield from (replace(step, effects=effects) for effects in without_each(step.effects))
    yield from (replace(step, args=args) for args in without_each_key(step.args))
    if step.value:
        simpler = simpler_expressions(step.value, _wanted(step, step.value), observed)
        yield from (replace(step, value=one) for one in simpler)
    if step.fallback:
        simpler = simpler_expressions(step.fallback, step.type, observed)
        yield from (replace(step, fallback=one) for one in simpler)
    for name, given in step.args.items():
        if name not in SAMPLING:
            simpler = simpler_expressions(given, "string" if name == "system" else "json", observed)
            yield from (replace(step, args=step.args | {name: one}) for one in simpler)


def _wanted(step: Step, value: Expr) -> str:
    if step.kind in ("state.write", "artifact.emit") and not step.flawed:
        return step.type
    return value.type


def _simpler_calls(step: Step) -> Iterator[Step]:
    first, fallback = step.replies[0], _TEXT if step.fallback else None
    answer = ScriptedReply("a" if data.holds(first.value, step.type) else 1, fault=first.fault)
    if step.kind == "consult":
        yield replace(step, value=_TEXT, args={}, choices=(), replies=(answer,))
        yield replace(step, choices=(), replies=(answer,))
        yield replace(step, choices=("a",) if step.choices else (), replies=(answer,))
    else:
        retyped = replace(step, type="string", fallback=fallback, replies=(answer,))
        yield replace(retyped, value=_TEXT if step.value else None, args={})
        yield retyped
        kept = tuple(replace(reply, value=answer.value) for reply in step.replies)
        yield replace(retyped, replies=kept)
    if not step.into:
        yield replace(step, into="unused")
    if len(step.replies) > 1:
        yield from (replace(step, replies=(reply,)) for reply in step.replies)
    for replies in with_one_changed(step.replies, lambda reply: _simpler_replies(reply, step.type)):
        yield replace(step, replies=replies)


def _simpler_replies(reply: ScriptedReply, type_: str) -> Iterator[ScriptedReply]:
    usual = ScriptedReply(reply.value, fault=reply.fault)
    yield usual
    yield replace(reply, model=usual.model)
    yield replace(reply, usage=usual.usage)
    yield replace(reply, fault=None)
    if not data.holds(reply.value, type_):
        yield replace(reply, value=data.plain(type_))
    yield from (replace(reply, value=value) for value in smaller(reply.value, type_))


def simpler_expressions(expression: Expr, wanted: str, observed: Observed) -> Iterator[Expr]:
    """Yield simpler expressions that could replace `expression` as a `wanted`."""
    op, operands = expression.op, expression.operands
    if op == "words":
        yield from (replace(expression, value=text) for text in smaller(expression.value, "string"))
        return
    yield _TEXT if wanted == "json" else literal(data.plain(wanted), wanted)
    if op == "literal":
        yield from simpler_literals(expression, wanted)
        return
    yield from (part for part in operands if part.op != "words" and data.fits(part.type, wanted))
    yield folded(expression, observed)
    if op in ("list", "template") and len(operands) > 1:
        yield from (replace(expression, operands=fewer) for fewer in without_each(operands))
    if op in ("==", "!="):
        yield from (replace(expression, operands=sides) for sides in _simpler_pairs(*operands))
    operand_type = "json" if op == "template" else None
    if op == "list":
        operand_type = data.item_of(expression.type)
    for changed in with_one_changed(
        operands, lambda e: simpler_expressions(e, operand_type or e.type, observed)
    ):
        yield replace(expression, operands=changed)


def _simpler_pairs(left: Expr, right: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Yield simpler pairs of operands. Both change at once, so that equal values stay equal."""
    pairs: list[tuple[Json, Json]] = [(1, 1), (1, 1.0), ([1], [1]), ({"a": 1}, {"a": 1})]
    if {left.op, right.op} != {"literal"} or repr((left.value, right.value)) in map(repr, pairs):
        return
    if type(left.value) is type(right.value) is list:
        pairs += zip(left.value, right.value, strict=False)
    elif type(left.value) is type(right.value) is dict:
        pairs += ((left.value[key], right.value[key]) for key in left.value if key in right.value)
    for one, other in pairs:
        type_ = "float" if {type(one), type(other)} <= {int, float} else "json"
        yield literal(one, type_), literal(other, type_)


def simpler_literals(given: Expr, wanted: str) -> Iterator[Expr]:
    value = given.value
    if wanted == "json" and data.fits(given.type, "json"):
        parts = jsonio.entries(value).values() if type(value) in (list, dict) else [value]
        yield from (literal(part, data.type_of(part)) for part in parts)
    yield from (literal(plainer, given.type) for plainer in smaller(value, given.type))


def smaller(value: Json, type_: str) -> Iterator[Json]:
    """Yield simpler values of `type_`, or of any type if `value` is not of that type."""
    type_ = type_ if data.holds(value, type_) else "json"
    if jsonio.as_given(value) == jsonio.as_given(data.plain(type_)):
        return
    yield data.plain(type_)
    if type(value) is str and type_ != "bytes" and value != "a":
        yield "a"
        if middle := len(value) // 2:
            yield from (value[:middle], value[middle:])
    elif type(value) is float and value != 0.5:
        yield from (0.5, 1.0)
    elif type(value) is list:
        item = data.item_of(type_) or "json"
        if len(value) > 3:
            yield from (value[: len(value) // 2], value[len(value) // 2 :])
        if len(value) > 1:
            yield from map(list, without_each(tuple(value)))
        yield from map(list, with_one_changed(tuple(value), lambda part: smaller(part, item)))
        if not value:
            yield [data.plain(item)]
    elif type(value) is dict:
        yield from _smaller_object(
            value, {"path": "string"} if type_ == "file" else data.RECORDS.get(type_, {})
        )


def _smaller_object(value: dict[str, Json], fields: dict[str, str]) -> Iterator[Json]:
    if not fields:
        yield dict.fromkeys("abcdefgh"[: len(value) or 1], 1)
        if list(value) != sorted(value):
            yield {"b": 1, "a": 1}
    yield dict(sorted(value.items()))
    if len(value) > 1:
        yield from (fewer for fewer in without_each_key(value) if fields.keys() <= fewer.keys())
    for key, member in value.items():
        yield from (value | {key: part} for part in smaller(member, fields.get(key, "json")))
        if key not in fields and key not in ("a", "b") and not {"a", "b"} <= value.keys():
            plain_key = "b" if "a" in value else "a"
            yield {plain_key if old == key else old: part for old, part in value.items()}
