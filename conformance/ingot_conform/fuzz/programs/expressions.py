"""Generates well-typed expressions. None can fail, so the order of evaluation never matters."""

from collections.abc import Sequence

from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.randomness import RandomSource
from ingot_conform.fuzz.programs.sketch import Expr, literal

_OPERATORS = {
    "bool": ("equality", "equality", "ordering", "logic"),
    "int": ("arithmetic", "len"),
    "float": ("arithmetic",),
    **dict.fromkeys(data.STRINGS, ("templates",)),
}


class Expressions:
    """Generates expressions that may read any of the references in `readable`."""

    def __init__(self, rng: RandomSource, readable: Sequence[Expr]) -> None:
        self._rng, self._readable = rng, readable

    def of(self, type_: str, depth: int = 2) -> Expr:
        """Return a random expression of `type_`, with operators nested at most `depth` deep."""
        rng = self._rng
        if type_ == "json" and rng.chance(2, 3):
            return self.anything(depth)
        if depth and rng.chance(2, 3) and (compound := self._compound(type_, depth - 1)):
            return compound
        fitting = [known for known in self._readable if data.fits(known.type, type_)]
        if fitting and rng.chance(2, 3):
            return rng.pick(fitting)
        return self.literal(type_)

    def anything(self, depth: int = 2) -> Expr:
        fitting = [known for known in self._readable[-6:] if data.fits(known.type, "json")]
        if fitting and self._rng.chance(1, 3):
            return self._rng.pick(fitting)
        type_ = data.any_type(self._rng)
        return self.literal(type_) if type_ == "json" else self.of(type_, depth)

    def calculation(self) -> Expr:
        type_ = self._rng.pick(("bool", "int", "bool", "float", "string"))
        return self._compound(type_, self._rng.below(2)) or self.anything()

    def truth(self) -> Expr:
        """Return a condition that is always true, whatever values it reads."""
        condition = self.of("bool", 1)
        if self._rng.sometimes("logic"):
            return Expr("||", "bool", (condition, Expr("!", "bool", (condition,))))
        return Expr("==", "bool", (condition, condition))

    def literal(self, type_: str) -> Expr:
        return literal(data.value(self._rng, type_), type_)

    def _compound(self, type_: str, depth: int) -> Expr | None:
        """Return a random operation that gives a `type_`, or `None` if the mix allows none."""
        rng = self._rng
        if item := data.item_of(type_):
            items = (self.of(item, depth) for _ in range(rng.pick((1, 2, 0, 2, 3))))
            return Expr("list", type_, tuple(items))
        match rng.feature(_OPERATORS.get(type_, ())):
            case "templates":
                return self._template(depth)
            case "arithmetic" if type_ == "int" or rng.allows(data.DE_FACTO):
                return self._arithmetic(type_, depth)
            case "len":
                listed = rng.sometimes("lists", 3) or not rng.allows(data.DE_FACTO)
                measured = f"{data.any_type(rng, listed=False)}[]" if listed else "string"
                return Expr("len", "int", (self.of(measured, depth),))
            case "logic":
                op = rng.pick(("!", "&&", "||"))
                sides = (self.of("bool", depth) for _ in range(1 if op == "!" else 2))
                return Expr(op, "bool", tuple(sides))
            case "equality":
                compared = rng.pick((data.any_type(rng), "float", "json"))
                compared = compared if rng.allows(data.DE_FACTO) else rng.pick(("int", "bool"))
                return self._comparison(rng.pick(("==", "!=")), compared, depth)
            # Ingot orders integers as doubles, which is wrong for wide ones.
            case "ordering" if not rng.has("wide integers"):
                compared = rng.pick(("int", "float"))
                return self._comparison(rng.pick(("<", "<=", ">", ">=")), compared, depth)
        return None

    def _template(self, depth: int) -> Expr:
        parts = []
        for _ in range(self._rng.pick((1, 1, 2, 3))):
            if self._rng.chance(1, 2):
                parts.append(Expr("words", "string", value=data.string(self._rng)))
            is_free = self._rng.allows(data.DE_FACTO)
            parts.append(self.anything(depth) if is_free else self.of("string", depth))
        return Expr("template", "string", tuple(parts))

    def _arithmetic(self, type_: str, depth: int) -> Expr:
        op = self._rng.pick(("+", "-", "+", "negate"))
        operands = tuple(self.of(type_, depth) for _ in range(1 if op == "negate" else 2))
        return Expr(op, type_, operands)

    def _comparison(self, op: str, type_: str, depth: int) -> Expr:
        """Return a comparison.

        Half use near-equal literals, since random values are rarely close.
        """
        rng = self._rng
        if rng.chance(1, 2):
            left = rng.below(4) if type_ == "float" and rng.chance(3, 4) else data.value(rng, type_)
            sides = literal(left, type_), literal(data.lookalike(rng, left, type_), type_)
        else:
            sides = self.of(type_, depth), self.of(type_, depth)
        return Expr(op, "bool", sides)
