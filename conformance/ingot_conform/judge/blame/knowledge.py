"""The two data files beside this one. Each says what it holds."""

from functools import cache
from pathlib import Path

import msgspec

from ingot_conform.suite.clauses import register
from ingot_ref.io import files

WEIGHTS = Path(__file__).with_name("weights.toml")


class Knowledge(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    needs: dict[str, list[str]]
    shows: dict[str, list[str]]


@cache
def knowledge() -> Knowledge:
    return Knowledge(
        {id_: list(clause.needs) for id_, clause in register().items() if clause.needs},
        {id_: list(clause.symptoms) for id_, clause in register().items() if clause.symptoms},
    )


@cache
def weights() -> dict[str, float]:
    return files.read_toml(WEIGHTS, dict[str, float])


def score(signs: dict[str, float]) -> float:
    return sum(weights()[sign] * value for sign, value in signs.items())
