"""Fits blame's weights to the seeded faults: `PYTHONPATH=tools python -m seeded_faults.fit`."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator
from unittest import mock

from ingot_conform.judge.blame import joining, knowledge
from ingot_conform.judge.blame.evidence import Evidence
from ingot_conform.judge.blame.suspects import NO_SUSPECT, Group

from . import blame
from .blame import Trial

Signs = dict[str, float]
Example = tuple[Signs, list[Signs]]
"""The signs of the right option, and those of all the options."""

_HEADER = "# The weight of each sign in suspects.py and joining.py, from `seeded_faults.fit`.\n"
_ROUNDS, _STEP, _SHRINKAGE = 40, 0.5, 0.5


def regression(examples: list[Example]) -> Signs:
    """The weights that make the right options likeliest: conditional logit, by AdaGrad."""
    names = sorted({name for _, options in examples for signs in options for name in signs})
    weights, squares = dict.fromkeys(names, 0.0), dict.fromkeys(names, 1.0)
    dice = random.Random(0)
    for _ in range(_ROUNDS):
        for right, options in dice.sample(examples, len(examples)):
            scores = [sum(weights[name] * signs[name] for name in signs) for signs in options]
            odds = [math.exp(score - max(scores)) for score in scores]
            total = sum(odds)
            likely = [
                (own / total, signs) for own, signs in zip(odds, options, strict=True) if own > 1e-4
            ]
            for name in names:
                expected = sum(share * signs.get(name, 0) for share, signs in likely)
                slope = right.get(name, 0) - expected - _SHRINKAGE * weights[name] / len(examples)
                squares[name] += slope**2
                weights[name] += _STEP * slope / math.sqrt(squares[name])
    return {name: round(weight, 1) for name, weight in weights.items()}


def suspects(trials: list[Trial]) -> Iterator[Example]:
    """Which clause is guilty of all the failures of one mistake."""
    for trial in trials:
        for setting in ("whole", "shard", "area", "rerun"):
            evidence = Evidence(blame.SETTINGS[setting](trial, trials))
            if evidence.failures and (signs := Group(evidence.failures, evidence).signs):
                yield signs.get(trial.clause, NO_SUSPECT), [*signs.values(), NO_SUSPECT]


def pairs(trials: list[Trial]) -> Iterator[Example]:
    """Which larger group, if any, a group joins, in a run with one mistake or several."""
    for trial in trials:
        for others in ([], blame.other_mistakes(trial, trials)):
            owners = {case: one.name for one in [*others, trial] for case in one.failures}
            evidence = Evidence(blame.together(*others, trial))
            found: dict[str, Group] = {}
            for failures in evidence.groups():
                group, owner = Group(failures, evidence), owners[failures[0].case.case]
                options = {name: joining.signs(found[name], group, evidence) for name in found}
                if options:
                    yield options.get(owner, {}), [*options.values(), {}]
                joined = [*found[owner].failures, *failures] if owner in found else None
                found[owner] = Group(joined, evidence) if joined else group


def fit(trials: list[Trial]) -> Signs:
    """Joining goes by the suspects of each group, so their weights are fitted first."""
    weights: Signs = defaultdict(float)
    with mock.patch.object(knowledge, "weights", lambda: weights):
        weights |= regression([*suspects(trials)])
        weights |= regression([*pairs(trials)])
    return weights


def save(weights: Signs) -> None:
    lines = (f'"{name}" = {weight}\n' for name, weight in weights.items())
    knowledge.WEIGHTS.write_text(_HEADER + "".join(lines), "utf-8")
    knowledge.weights.cache_clear()


if __name__ == "__main__":
    save(fit(blame.all_trials()))
